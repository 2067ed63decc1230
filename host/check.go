package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// A CheckReport is the outcome of one of the composition's checks.
type CheckReport struct {
	Call string `json:"call"`
	// Position is the check's place in the composition, as file:line:column.
	Position string `json:"position"`
	OK       bool   `json:"ok"`
	// Skipped reports that the call was not made, because the composition did not mount.
	Skipped bool `json:"skipped,omitempty"`
	// Message says how the result differs from what was expected. It may quote the package.
	Message string `json:"message,omitempty"`
}

// useThrowAwayState gives the checks a state of their own, to log to and for packages to keep data and homes in.
func (s *site) useThrowAwayState() (discard func(), err error) {
	if len(s.file.Checks()) == 0 {
		return func() {}, nil
	}
	s.learnSecrets(s.file)
	dir, err := os.MkdirTemp("", "frockhost-checks-")
	if err != nil {
		return nil, err
	}
	if s.state, err = openState(dir, s.log); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return func() {
		if err := errors.Join(s.state.Close(), statedir.RemoveAll(dir)); err != nil {
			s.log.Warn("the checks' state was not discarded cleanly", "error", err)
		}
	}, nil
}

// check makes the composition's checks, in order, in one run. With no generation it skips them.
func (s *site) check(ctx context.Context, gen *generation) ([]CheckReport, error) {
	checks := s.file.Checks()
	reports := make([]CheckReport, len(checks))
	for i, c := range checks {
		reports[i] = CheckReport{Call: c.Call, Position: c.Position.String(), Skipped: true, Message: "the composition did not mount"}
	}
	if gen == nil || len(checks) == 0 {
		return reports, nil
	}
	run, err := s.begin(ctx, gen, &RunOptions{})
	if err != nil {
		return nil, err
	}
	defer run.Close()
	for i, c := range checks {
		res, err := run.Call(ctx, c.Call, c.Args)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, err
		}
		r := &reports[i]
		r.Skipped, r.Message = false, ""
		if want := unmet(c.Expect, res); want != "" {
			r.Message = fmt.Sprintf("expected %s, got %s", want, summary(res))
		}
		r.OK = r.Message == ""
	}
	return reports, nil
}

// unmet returns the first expectation that res does not meet. A check that does not speak of errors
// expects a success, or `notContains` would pass on any failure.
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
