// Package report prints the outcome of frockhost verify, for people and for CI systems.
package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/console"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

// A Format is one way to print a verdict.
type Format interface {
	Print(out *console.Stream, v Verdict)
	// Invalid stands in for Print when the composition cannot be read. The
	// caller prints the error for people, so a format may print nothing.
	Invalid(out *console.Stream, err *composition.Error)
}

// A Verdict is a report, and what is needed to judge it and to point at its causes.
type Verdict struct {
	*host.Report
	Strict  bool   // warnings fail
	File    string // the composition, as the user named it
	Members []composition.Member
}

// Passed reports whether verify succeeds.
func (v Verdict) Passed() bool { return v.OK && (!v.Strict || len(v.Warnings) == 0) }

// JSON is the report as one document.
type JSON struct{}

// Print implements [Format].
func (JSON) Print(out *console.Stream, v Verdict) {
	r := *v.Report
	r.OK = v.Passed()
	out.JSON(r)
}

// Invalid implements [Format].
func (JSON) Invalid(*console.Stream, *composition.Error) {}

// packageName also names the entry for failures that are no one package's.
func packageName(p host.PackageReport) string {
	return cmp.Or(p.ID, "composition")
}

func checkName(c host.CheckReport) string {
	return fmt.Sprintf("check %s (%s)", c.Call, c.Position)
}

func warningText(w host.Warning) string {
	if w.Package == "" {
		return w.Message
	}
	return w.Package + ": " + w.Message
}

func paragraph(head string, details []string) string {
	return strings.Join(append([]string{head}, details...), "\n  ")
}
