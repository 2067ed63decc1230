package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/manifest"
)

type wrapResult struct {
	Path      string   `json:"path"`
	ID        string   `json:"id"`
	Version   string   `json:"version"`
	Tools     []string `json:"tools"`
	Prompts   []string `json:"prompts"`
	Resources bool     `json:"resources"`
	// Warnings name the tools and prompts that are left out.
	Warnings []string `json:"warnings"`
	// Differences compare what the server offers with its previous manifest.
	Differences []difference `json:"differences"`
	// Added is true if the composition was changed.
	Added bool `json:"added"`
	// Entry is the YAML to add under "packages:" in the composition. It is empty if the server is listed.
	Entry string `json:"entry,omitempty"`
	// Edits are the changes to the composition that --add would make.
	Edits []edit.Edit `json:"edits,omitempty"`
	// LoginHosts are granted only because the server's login led to them.
	LoginHosts []string       `json:"loginHosts,omitempty"`
	Unset      []manage.Unset `json:"unset,omitempty"`
}

func newWrapResult(request manage.WrapRequest, outcome *manage.WrapOutcome) wrapResult {
	written, reported := outcome.After, outcome.Report
	r := wrapResult{
		Path: filepath.Join(request.Server.Dir, manifest.FileName), LoginHosts: outcome.LoginHosts, Unset: outcome.Unset,
		ID: written.ID, Version: written.Version, Tools: []string{}, Prompts: orEmpty(reported.MCP.PromptNames()),
		Resources: reported.MCP != nil && reported.MCP.Resources, Warnings: orEmpty(reported.Warnings), Differences: []difference{},
	}
	for _, t := range reported.Tools {
		r.Tools = append(r.Tools, t.Name)
	}
	if changes := manifestChanges(outcome.Before, written); changes != nil {
		r.Differences = append(r.Differences, difference{"changed since it was last wrapped", changes})
	}
	if request.Save {
		r.Added = len(outcome.Edits) > 0
	} else {
		r.Edits = outcome.Edits
	}
	if !request.Save && !outcome.Listed {
		r.Entry = strings.Join(outcome.Entry, "\n")
	}
	return r
}

func (a *app) printWrapped(request manage.WrapRequest, outcome *manage.WrapOutcome) {
	r := newWrapResult(request, outcome)
	if a.JSON {
		a.stdout.JSON(r)
		return
	}
	a.stdout.Entry(fmt.Sprintf("wrote %s: %s %s, with %s", r.Path, r.ID, r.Version, countOf(len(r.Tools), "tool")), offerings("", outcome.After)...)
	for _, d := range r.Differences {
		a.stdout.Entry(d.Message+":", d.Diagnostics...)
	}

	steps := []string{"review " + r.Path}
	switch {
	case r.Added && outcome.Listed:
		a.stdout.Linef("changed the entry of %s in %s", r.ID, a.File)
	case r.Added:
		a.stdout.Linef("added %s to %s", r.ID, a.File)
	case len(r.Edits) > 0:
		a.printEdits(outcome)
		steps = append(steps, "add those lines to "+a.File+" (or wrap again with --add)")
	}
	steps = append(steps, a.printSideEffects(r.LoginHosts, r.Unset)...)
	a.next(strings.Join(steps, ", ")+" and pin it", a.commandLine("lock"))
}

// offerings returns a line for each thing that a package offers, with the prefix of its entry.
func offerings(prefix string, r *manifest.Manifest) (lines []string) {
	for _, t := range r.Tools {
		line := "tool " + prefix + t.Name
		if t.ReadOnly {
			line += " (read-only, it says)"
		}
		lines = append(lines, line)
	}
	for _, name := range r.MCP.PromptNames() {
		lines = append(lines, fmt.Sprintf("prompt %q", prefix+name))
	}
	if r.MCP != nil && r.MCP.Resources {
		lines = append(lines, "resources")
	}
	if r.MCP != nil && r.MCP.Instructions != "" {
		lines = append(lines, "instructions for the model")
	}
	return lines
}

// printEdits prints each edit's lines with the indentation that they need in the file, so that they can be pasted.
func (a *app) printEdits(outcome *manage.WrapOutcome) {
	for i, e := range outcome.Edits {
		where := "In " + a.File + ","
		if i > 0 {
			where = "Then"
		}
		switch {
		case outcome.Created:
			a.stdout.Linef("Create %s with:", a.File)
		case e.Replaced == 0:
			a.stdout.Linef("%s add after line %d:", where, e.After)
		case e.Replaced == 1:
			a.stdout.Linef("%s replace line %d with:", where, e.After+1)
		default:
			a.stdout.Linef("%s replace lines %d to %d with:", where, e.After+1, e.After+e.Replaced)
		}
		a.stdout.Block(strings.Join(e.Lines, "\n"))
	}
}
