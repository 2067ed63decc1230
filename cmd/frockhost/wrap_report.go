package main

import (
	"fmt"
	"strings"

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
}

func newWrapResult(path string, draft *manifest.Manifest, reported *manifest.Report) wrapResult {
	r := wrapResult{
		Path: path, ID: draft.ID, Version: draft.Version, Tools: []string{}, Prompts: orEmpty(reported.MCP.PromptNames()),
		Resources: reported.MCP != nil && reported.MCP.Resources, Warnings: orEmpty(reported.Warnings), Differences: []difference{},
	}
	for _, t := range reported.Tools {
		r.Tools = append(r.Tools, t.Name)
	}
	if len(draft.Tools) > 0 || draft.MCP.HasContent() {
		for _, m := range draft.Compare(reported) {
			r.Differences = append(r.Differences, difference(m))
		}
	}
	return r
}

func (a *app) printWrapped(r wrapResult, reported *manifest.Report, addition *plannedEntry) {
	if a.JSON {
		a.stdout.JSON(r)
		return
	}
	a.stdout.Entry(fmt.Sprintf("wrote %s: %s %s, with %s", r.Path, r.ID, r.Version, countOf(len(r.Tools), "tool")), offerings(reported)...)
	for _, d := range r.Differences {
		a.stdout.Entry("changed since it was last wrapped:", d.Diagnostics...)
	}

	steps := []string{"review " + r.Path}
	switch {
	case r.Added && addition.Listed:
		a.stdout.Linef("changed the entry of %s in %s", r.ID, a.File)
	case r.Added:
		a.stdout.Linef("added %s to %s", r.ID, a.File)
	case len(r.Edits) > 0:
		a.printEdits(addition)
		steps = append(steps, "add those lines to "+a.File+" (or wrap again with --add)")
	}
	for _, name := range addition.Variables() {
		steps = append(steps, "set $"+name)
	}
	a.next(strings.Join(steps, ", ")+" and pin it", a.commandLine("lock"))
}

// offerings returns a line for each thing that a server offers.
func offerings(r *manifest.Report) (lines []string) {
	for _, t := range r.Tools {
		line := "tool " + t.Name
		if t.ReadOnly {
			line += " (read-only, it says)"
		}
		lines = append(lines, line)
	}
	for _, name := range r.MCP.PromptNames() {
		lines = append(lines, fmt.Sprintf("prompt %q", name))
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
func (a *app) printEdits(addition *plannedEntry) {
	for i, e := range addition.Edits() {
		where := "In " + a.File + ","
		if i > 0 {
			where = "Then"
		}
		switch {
		case addition.IsNew():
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
