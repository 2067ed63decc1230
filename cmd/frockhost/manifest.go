package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/review"
	"github.com/frockhost/frockhost/manifest"
)

func (a *app) manifestCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "manifest DIR",
		Short: "Write a package's tools and hooks into its manifest",
		Long: `Manifest builds the package in DIR, runs it confined, and writes the tools and
hooks that it reports into its frock.json. The other fields stay as they are.`,
		Example:           "  frockhost manifest ./wordcount\n  frockhost manifest ./wordcount --check",
		Args:              operands("DIR"),
		ValidArgsFunction: completeFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.manifest(cmd.Context(), packageFolder(args[0]), check)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "write nothing, and fail if the manifest is out of date")
	return cmd
}

type manifestResult struct {
	Path        string       `json:"path"`
	OK          bool         `json:"ok"` // OK is true if the manifest now matches the code.
	Written     bool         `json:"written"`
	Differences []difference `json:"differences"`
	// Changes show every change that is made to the manifest, or that would be.
	Changes []string `json:"changes"`
}

type difference struct {
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics"`
}

func (a *app) manifest(ctx context.Context, dir string, check bool) error {
	reported, err := a.project(host.LoginOptions{}).Describe(ctx, dir)
	if err != nil {
		return err
	}
	declared, err := manifest.Load(dir)
	if err != nil {
		return err
	}

	saved := declared
	if declared.Runtime.Kind == manifest.RuntimeMCP && len(declared.Tools) == 0 {
		declared = manage.RecordingAll(declared)
	} else if declared.MCP == nil {
		reported = reported.WithoutMCP() // Only wrap makes a project offer more of a server than its tools.
	}

	result := manifestResult{Path: filepath.Join(dir, manifest.FileName), Differences: []difference{}, Changes: []string{}}
	for _, m := range declared.Compare(reported) {
		result.Differences = append(result.Differences, difference(m))
	}
	// If the manifest and the code differ in id or version, nothing is written, since only the author knows
	// which is right.
	sameIdentity := declared.ID == reported.ID && declared.Version == reported.Version
	if len(result.Differences) > 0 {
		result.Written = sameIdentity && !check
		updated, err := updateManifest(result.Path, reported, result.Written)
		if err == nil {
			result.Changes = orEmpty(manifestChanges(saved, updated))
		} else if result.Written {
			return fmt.Errorf("%s is unchanged: %w", result.Path, err)
		}
	}
	result.OK = result.Written || len(result.Differences) == 0

	switch {
	case a.JSON:
		a.stdout.JSON(result)
	case result.Written:
		a.stdout.Entry("wrote "+result.Path, contributions(reported)...)
		a.printChanges("changed in it:", result.Changes)
		a.next("pin it", a.commandLine("lock"))
	case result.OK:
		a.stdout.Linef("%s is up to date", result.Path)
	default:
		for _, d := range result.Differences {
			f := host.Failure{Package: declared.ID, Version: declared.Version, Phase: host.PhaseHealth, Message: d.Message, Diagnostics: d.Diagnostics}
			a.stdout.Block(f.String())
		}
		a.printChanges("writing "+result.Path+" would change:", result.Changes)
		if sameIdentity {
			a.next("if the change is meant", a.commandLine("manifest", dir))
		} else {
			a.stderr.Linef("Give the code and %s the same id and version.", result.Path)
		}
	}
	if !result.OK {
		return errReported
	}
	return nil
}

func contributions(r *manifest.Report) []string {
	var lines []string
	for _, t := range r.Tools {
		lines = append(lines, "tool "+t.Name)
	}
	for _, name := range r.MCP.PromptNames() {
		lines = append(lines, fmt.Sprintf("prompt %q", name))
	}
	for _, event := range r.Hooks {
		lines = append(lines, "hook "+string(event))
	}
	return lines
}

// updateManifest returns the manifest at path with what r reports, and with write, saves that.
func updateManifest(path string, r *manifest.Report, write bool) (*manifest.Manifest, error) {
	document, err := os.ReadFile(path)
	if err == nil {
		document, err = manifest.Update(document, r)
	}
	if err == nil && write {
		err = hostfs.WriteAtomic(path, document)
	}
	if err != nil {
		return nil, err
	}
	return manifest.Parse(path, document)
}

// manifestChanges shows how after differs from before, which may be nil. A manifest that offered nothing was never
// reviewed, so it has to be read whole, and no changes are shown.
func manifestChanges(before, after *manifest.Manifest) []string {
	if before == nil || len(before.Tools)+len(before.Hooks) == 0 && !before.MCP.HasContent() {
		return nil
	}
	return review.Manifests(before.Canonical(), after.Canonical())
}

func (a *app) printChanges(head string, changes []string) {
	if len(changes) > 0 {
		a.stdout.Entry(head, changes...)
	}
}
