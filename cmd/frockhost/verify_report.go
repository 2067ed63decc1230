package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

// A reportFormat is one way to print the outcome of verify, for people or for a CI system.
type reportFormat interface {
	Print(out *cli.Stream, v verdict)
	// Invalid is called in place of Print when the composition cannot be read. The caller prints the error for
	// people, so a format may print nothing.
	Invalid(out *cli.Stream, err *composition.Error)
}

// A verdict is the report of verify, with what is needed to decide whether it passed and to point at lines of
// the composition.
type verdict struct {
	*host.Report
	Strict  bool   // Strict makes warnings fail the command.
	File    string // File is the composition's path, as the user wrote it.
	Members []composition.Member
}

// Passed reports whether verify succeeds.
func (v verdict) Passed() bool { return v.OK && (!v.Strict || len(v.Warnings) == 0) }

// jsonFormat prints the report of the verify command as one JSON document.
type jsonFormat struct{}

func (jsonFormat) Print(out *cli.Stream, v verdict) {
	r := *v.Report
	r.OK = v.Passed()
	out.JSON(r)
}

func (jsonFormat) Invalid(*cli.Stream, *composition.Error) {}

// packageName returns a package's id, or "composition" for the report's entry of failures that belong to no
// package.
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
