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
			return a.manifest(cmd.Context(), args[0], check)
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
}

type difference struct {
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics"`
}

func (a *app) manifest(ctx context.Context, dir string, check bool) error {
	if filepath.Base(dir) == manifest.FileName {
		dir = filepath.Dir(dir)
	}
	reported, err := a.project(host.LoginOptions{}).Describe(ctx, dir)
	if err != nil {
		return err
	}
	declared, err := manifest.Load(dir)
	if err != nil {
		return err
	}

	if declared.Runtime.Kind == manifest.RuntimeMCP && len(declared.Tools) == 0 {
		declared = manage.RecordingAll(declared)
	} else if declared.MCP == nil {
		reported = reported.WithoutMCP() // Only wrap makes a project offer more of a server than its tools.
	}

	result := manifestResult{Path: filepath.Join(dir, manifest.FileName), Differences: []difference{}}
	for _, m := range declared.Compare(reported) {
		result.Differences = append(result.Differences, difference(m))
	}
	// If the manifest and the code differ in id or version, nothing is written, since only the author knows
	// which is right.
	sameIdentity := declared.ID == reported.ID && declared.Version == reported.Version
	if len(result.Differences) > 0 && sameIdentity && !check {
		if err := updateManifest(result.Path, reported); err != nil {
			return err
		}
		result.Written = true
	}
	result.OK = result.Written || len(result.Differences) == 0

	switch {
	case a.JSON:
		a.stdout.JSON(result)
	case result.Written:
		a.stdout.Entry("wrote "+result.Path, contributions(reported)...)
		a.next("pin it", a.commandLine("lock"))
	case result.OK:
		a.stdout.Linef("%s is up to date", result.Path)
	default:
		for _, d := range result.Differences {
			f := host.Failure{Package: declared.ID, Version: declared.Version, Phase: host.PhaseHealth, Message: d.Message, Diagnostics: d.Diagnostics}
			a.stdout.Block(f.String())
		}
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

func updateManifest(path string, r *manifest.Report) error {
	document, err := os.ReadFile(path)
	if err == nil {
		document, err = manifest.Update(document, r)
	}
	if err == nil {
		err = hostfs.WriteAtomic(path, document)
	}
	if err != nil {
		return fmt.Errorf("%s is unchanged: %w", path, err)
	}
	return nil
}
