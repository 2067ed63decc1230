package host

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// A CheckReport is the outcome of one of the composition's checks.
type CheckReport struct {
	Call string `json:"call"`
	// Position is the check's place in the composition, as file:line:column.
	Position string `json:"position"`
	OK       bool   `json:"ok"`
	// Skipped reports that the call was not made, because the composition did not mount, or because the tool is a
	// remote server's and [Options].Offline is set.
	Skipped bool `json:"skipped,omitempty"`
	// Message says how the result differs from what was expected. It may quote the package.
	Message string `json:"message,omitempty"`
}

// makeChecks makes a composition's checks, in order, in one run. If gen is nil, it reports them as skipped.
func makeChecks(ctx context.Context, gen *mount.Generation, checks []composition.Check) ([]CheckReport, error) {
	reports := make([]CheckReport, len(checks))
	for i, c := range checks {
		reports[i] = CheckReport{Call: c.Call, Position: c.Position.String(), Skipped: true, Message: "the composition did not mount"}
	}
	if gen == nil || len(checks) == 0 {
		return reports, nil
	}
	r, err := beginRun(ctx, gen, &RunOptions{}, nil)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for i, c := range checks {
		if gen.IsOffline(c.Call) {
			reports[i].Message = "its server is remote"
			continue
		}
		res, err := r.Call(ctx, c.Call, c.Args)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return nil, err
		}
		report := &reports[i]
		report.Skipped, report.Message = false, ""
		if want := unmet(c.Expect, res); want != "" {
			report.Message = fmt.Sprintf("expected %s, got %s", want, summary(res))
		}
		report.OK = report.Message == ""
	}
	return reports, nil
}

// unmet returns the first expectation that res does not meet, or "". A check that says nothing about errors
// expects a success, since `notContains` would otherwise pass on any failure.
func unmet(e composition.Expect, res *sdk.Result) string {
	wantError := e.ErrorKind != "" || e.IsError != nil && *e.IsError
	switch {
	case e.ErrorKind != "" && e.ErrorKind != string(res.ErrorKind):
		return "an error of kind " + e.ErrorKind
	case wantError && !res.IsError:
		return "an error"
	case !wantError && res.IsError:
		return "a success"
	case e.Equals != nil && res.Content != *e.Equals:
		return fmt.Sprintf("exactly %q", *e.Equals)
	case !strings.Contains(res.Content, e.Contains):
		return fmt.Sprintf("a result that contains %q", e.Contains)
	case e.NotContains != "" && strings.Contains(res.Content, e.NotContains):
		return fmt.Sprintf("a result without %q", e.NotContains)
	}
	return ""
}

func summary(res *sdk.Result) string {
	content := fmt.Sprintf("%q", text.Cut(res.Content, 400))
	if len(res.Content) > 400 {
		content += "..."
	}
	if res.IsError {
		return fmt.Sprintf("an error of kind %s: %s", res.ErrorKind, content)
	}
	return content
}
