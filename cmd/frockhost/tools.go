package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

func (a *app) toolsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tools",
		Short: "List each package's tools, hooks and authority",
		Long: `Tools mounts the locked packages and lists what each adds, what it asks for and
what it was granted. With --json it prints the tools' schemas too. A package that
cannot start is left out: standard error says why, and the exit code is 1.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts := a.hostOptions()
			opts.LeaveOut = true
			return a.withRun(cmd.Context(), opts, nil, func(h *host.Host, run *host.Run) error {
				a.listTools(h, run)
				if h.Problem() != "" {
					return errReported // The host has printed the problem through Options.Warn.
				}
				return nil
			})
		},
	}
}

func (a *app) listTools(h *host.Host, run *host.Run) {
	packages, tools := h.Packages(), run.Tools()
	if a.JSON {
		a.stdout.JSON(struct {
			Tools    []host.Tool    `json:"tools"`
			Packages []host.Package `json:"packages"`
		}{orEmpty(tools), orEmpty(packages)})
		return
	}

	admitted := make(map[string]host.Tool, len(tools))
	for _, t := range tools {
		admitted[t.Name] = t
	}
	for _, p := range packages {
		a.stdout.Entry(fmt.Sprintf("%s %s (%s)", p.ID, p.Version, p.Source), describePackage(p, admitted)...)
	}
	switch {
	case len(packages) == 0:
		a.suggestNew()
	case len(tools) > 0:
		a.next("call one", a.commandLine("call", tools[0].Name, "{...}"))
	}
}

func describePackage(p host.Package, admitted map[string]host.Tool) []string {
	var lines []string
	add := func(label, value string) { lines = append(lines, fmt.Sprintf("%-7s %s", label, text.Line(value))) }
	for _, name := range p.Tools {
		if t, ok := admitted[name]; ok {
			// run_code's description ends with declarations of the other tools, which this list shows anyway.
			if p.Source == codeSource {
				t.Description, _, _ = strings.Cut(t.Description, "\n\ndeclare const tools:")
			}
			add("tool", describeTool(t))
		} else {
			add("tool", name+" (not admitted to chat runs)")
		}
	}
	for _, event := range p.Hooks {
		onFailure := manifest.Skip
		if slices.Contains(p.BlockingHooks, event) {
			onFailure = manifest.Block
		}
		add("hook", fmt.Sprintf("%s (on failure: %s)", event, onFailure))
	}
	if len(p.Permissions) > 0 {
		add("asks", join(p.Permissions))
	}
	for _, grant := range p.Grants {
		add("granted", grant)
	}
	if len(p.Grants) == 0 {
		add("granted", "nothing")
	}
	return lines
}

func describeTool(t host.Tool) string {
	line := t.Name
	if t.ReadOnly {
		line += " (read-only)"
	}
	if t.Description != "" {
		// The whole description is shown, since a model reads all of it.
		line += ": " + strings.Join(strings.Fields(t.Description), " ")
	}
	return line
}
