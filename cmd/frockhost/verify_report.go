package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

// A reportFormat is one way to print a verdict.
type reportFormat interface {
	Print(out *cli.Stream, v verdict)
	// Invalid stands in for Print when the composition cannot be read. The
	// caller prints the error for people, so a format may print nothing.
	Invalid(out *cli.Stream, err *composition.Error)
}

// A verdict is a report, and what is needed to judge it and to point at its causes.
type verdict struct {
	*host.Report
	Strict  bool   // warnings fail
	File    string // the composition, as the user named it
	Members []composition.Member
}

// Passed reports whether verify succeeds.
func (v verdict) Passed() bool { return v.OK && (!v.Strict || len(v.Warnings) == 0) }

// jsonFormat is the report as one document.
type jsonFormat struct{}

func (jsonFormat) Print(out *cli.Stream, v verdict) {
	r := *v.Report
	r.OK = v.Passed()
	out.JSON(r)
}

func (jsonFormat) Invalid(*cli.Stream, *composition.Error) {}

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
