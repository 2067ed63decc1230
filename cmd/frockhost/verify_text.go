package main

import (
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

// textFormat prints the report of the verify command as plain text, for people.
type textFormat struct{}

func (textFormat) Print(out *cli.Stream, v verdict) {
	for _, p := range v.Packages {
		for _, f := range p.Failures {
			out.Block(f.String())
		}
		if p.Skipped {
			out.Linef("skip %s %s", packageName(p), p.Version)
		} else if p.OK {
			out.Linef("ok   %s %s", packageName(p), p.Version)
		}
		if note := unpinnedLine(p); note != "" {
			out.Linef("note %s", note)
		}
	}
	for _, c := range v.Checks {
		switch {
		case c.Skipped:
			out.Linef("skip %s", checkName(c))
		case c.OK:
			out.Linef("ok   %s", checkName(c))
		default:
			out.Entry("FAIL "+checkName(c), c.Message)
		}
	}
	for _, w := range v.Warnings {
		out.Block(w.String())
	}
	out.Linef("%s", sandboxLine(v.Sandbox))
	out.Linef("%s", verdictSummary(v))
}

func (textFormat) Invalid(*cli.Stream, *composition.Error) {}

// unpinnedLine says what part of a server's code is not pinned, or returns "". It is a note and not a warning, since
// no change to the composition would remove it.
func unpinnedLine(p host.PackageReport) string {
	switch {
	case p.URL != "":
		return fmt.Sprintf("%s: it runs at %s, so its code is not pinned", packageName(p), p.URL)
	case p.Unpinned != "":
		return fmt.Sprintf("%s: its interpreter, %s, is not pinned", packageName(p), p.Unpinned)
	}
	return ""
}

// sandboxLine says which of the sandbox's guarantees are enforced on this machine.
func sandboxLine(s host.SandboxReport) string {
	var held []string
	for _, g := range s.Guarantees {
		if g.Enforced {
			held = append(held, g.Name)
		}
	}
	switch {
	case s.Enforced:
		return "sandbox: enforced (" + strings.Join(held, ", ") + ")"
	case len(held) > 0:
		return "sandbox: NOT enforced, but for " + strings.Join(held, ", ") + ": " + s.Reason
	default:
		return "sandbox: NOT enforced: " + s.Reason
	}
}

func verdictSummary(v verdict) string {
	var badPackages, skippedPackages, badChecks, skipped int
	for _, p := range v.Packages {
		if p.Skipped {
			skippedPackages++
		} else if !p.OK {
			badPackages++
		}
	}
	for _, c := range v.Checks {
		if c.Skipped {
			skipped++
		} else if !c.OK {
			badChecks++
		}
	}
	parts := []string{tally(len(v.Packages), "package", badPackages, skippedPackages)}
	if len(v.Checks) > 0 {
		parts = append(parts, tally(len(v.Checks), "check", badChecks, skipped))
	}
	if n := len(v.Warnings); n > 0 && v.Strict {
		parts = append(parts, countOf(n, "warning")+" (--strict)")
	} else if n > 0 {
		parts = append(parts, countOf(n, "warning"))
	}
	if v.Passed() {
		return "PASS: " + strings.Join(parts, ", ")
	}
	return "FAIL: " + strings.Join(parts, ", ")
}

func tally(n int, noun string, failed, skipped int) string {
	s := countOf(n, noun)
	if failed > 0 {
		s += fmt.Sprintf(" (%d failed)", failed)
	}
	if skipped > 0 {
		s += fmt.Sprintf(" (%d skipped)", skipped)
	}
	return s
}
