package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/text"
)

// githubFormat prints a GitHub Actions annotation for each failure and warning, and then the text report. An
// annotation points at a line of the composition.
type githubFormat struct {
	// Workspace is the repository's root. GitHub expects the paths in annotations to be relative to it. If it is
	// empty, paths stay as the user gave them.
	Workspace string
}

func (g githubFormat) Print(out *cli.Stream, v verdict) {
	for _, p := range v.Packages {
		for _, f := range p.Failures {
			title := fmt.Sprintf("%s (%s)", packageName(p), f.Phase)
			g.annotate(out, "error", v.position(p.Source), title, paragraph(f.Message, f.Diagnostics))
		}
	}
	for _, c := range v.Checks {
		if !c.OK && !c.Skipped {
			g.annotate(out, "error", v.checkPosition(c.Position), "check "+c.Call, c.Message)
		}
	}
	level := "warning"
	if v.Strict {
		level = "error"
	}
	for _, w := range v.Warnings {
		g.annotate(out, level, v.position(w.Package), "frockhost warning", paragraph(warningText(w), w.Diagnostics))
	}
	textFormat{}.Print(out, v)
}

func (g githubFormat) Invalid(out *cli.Stream, err *composition.Error) {
	for _, f := range err.Faults {
		g.annotate(out, "error", f.Position, "invalid composition", f.Message)
	}
}

var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\n", "%0A").Replace
	escapeProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace
)

func (g githubFormat) annotate(out *cli.Stream, level string, at composition.Position, title, message string) {
	properties := "file=" + escapeProperty(text.Line(g.path(at.File)))
	if at.Line > 0 {
		properties += fmt.Sprintf(",line=%d,col=%d", at.Line, at.Column)
	}
	properties += ",title=" + escapeProperty(text.Line(title))
	out.Exact("::" + level + " " + properties + "::" + escapeMessage(text.Block(message)) + "\n")
}

func (g githubFormat) path(file string) string {
	if abs, err := filepath.Abs(file); err == nil && g.Workspace != "" {
		if rel, ok := hostfs.Below(g.Workspace, abs); ok {
			file = rel
		}
	}
	return filepath.ToSlash(filepath.Clean(file))
}

// position returns where the composition lists the package whose source or id is name. If there is none, the
// position is the whole file.
func (v verdict) position(name string) composition.Position {
	source := name
	for _, p := range v.Packages {
		if name != "" && p.ID == name {
			source = p.Source
		}
	}
	for _, m := range v.Members {
		if m.Source == source {
			return m.Position
		}
	}
	return composition.Position{File: v.File}
}

var lineAndColumn = regexp.MustCompile(`:(\d{1,9}):(\d{1,9})$`)

func (v verdict) checkPosition(s string) composition.Position {
	at := composition.Position{File: v.File}
	if m := lineAndColumn.FindStringSubmatch(s); m != nil {
		at.Line, _ = strconv.Atoi(m[1])
		at.Column, _ = strconv.Atoi(m[2])
	}
	return at
}
