package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
)

func (s *Spec) askForReport(ctx context.Context, proc Process) (*manifest.Report, failure.List) {
	const what = "it did not report its tools and hooks"
	var description wire.Description
	if err := proc.Conn().Call(ctx, wire.MethodDescribe, &wire.Empty{}, &description); err != nil {
		return nil, s.misbehaved(proc, failure.Health, what, err)
	}
	parse := manifest.ParseReport
	if s.Package.Manifest.Runtime.Kind == manifest.RuntimeMCP {
		parse = manifest.ParseServerReport
	}
	report, err := parse(description.GetReport())
	if err != nil {
		return nil, s.misbehaved(proc, failure.Health, what, err)
	}
	return report, nil
}

// A startAdviser is a [Process] that knows what its confinement has refused it.
type startAdviser interface {
	// StartAdvice returns, a line each, the advice for a process that has failed to start with err.
	StartAdvice(err error) []string
}

// misbehaved returns the failure of a request to a running process, with the process's last output.
func (s *Spec) misbehaved(proc Process, phase failure.Phase, what string, err error) failure.List {
	if errors.Is(err, wire.ErrClosed) {
		<-proc.Done() // A process is killed when its connection ends, so this does not wait long.
		err = proc.Err()
	}
	var diagnostics []string
	for _, line := range proc.Tail() {
		diagnostics = append(diagnostics, "output: "+line)
	}
	if confined, ok := proc.(startAdviser); ok {
		diagnostics = append(diagnostics, confined.StartAdvice(err)...)
	}
	return s.Subject().Failed(phase, fmt.Sprintf("%s: %v", what, err), diagnostics...)
}

// ready is the health check of a package's first process. The process is given its config only if its
// report matches the manifest.
func (s *Spec) ready(ctx context.Context, proc Process, report *manifest.Report) failure.List {
	if failures := s.matchManifest(report); failures != nil {
		return failures
	}
	return s.configure(ctx, proc)
}

// readyAgain is the health check of every later process.
func (s *Spec) readyAgain(ctx context.Context, proc Process, report *manifest.Report) failure.List {
	if failures := s.Starter.Recheck(s, report); failures != nil {
		return failures
	}
	return s.configure(ctx, proc)
}

func (s *Spec) configure(ctx context.Context, proc Process) failure.List {
	if err := proc.Conn().Call(ctx, wire.MethodStart, &wire.Start{Config: s.Package.Config}, &wire.Empty{}); err != nil {
		return s.misbehaved(proc, failure.Health, "it did not start with its config", err)
	}
	return nil
}

// matchManifest returns a failure for each way in which report differs from the package's manifest.
func (s *Spec) matchManifest(report *manifest.Report) (failures failure.List) {
	pinned := s.Package.Manifest
	if pinned.MCP != nil && len(s.Package.Grants.Workspace) > 0 && !pinned.AsksForFolders() {
		// The server was wrapped before it was granted a folder. Now that it is told of roots it may list more tools,
		// which are ignored like any that are added later.
		report = new(*report)
		report.Tools = slices.DeleteFunc(slices.Clone(report.Tools), func(listed manifest.Tool) bool {
			return !slices.ContainsFunc(pinned.Tools, func(t manifest.Tool) bool { return t.Name == listed.Name })
		})
	}
	for _, m := range s.Compare(pinned, report) {
		failures = append(failures, s.Subject().Failed(failure.Health, m.Message, m.Diagnostics...)...)
	}
	if failures == nil {
		return nil
	}
	remedy := s.Remedy()
	if !s.Package.IsFetched() && (pinned.ID != report.ID || pinned.Version != report.Version) {
		remedy = fmt.Sprintf("Give the code and %s the same id and version, then run: frockhost lock", manifest.FileName)
	}
	last := &failures[len(failures)-1]
	last.Diagnostics = append(last.Diagnostics, remedy)
	return failures
}

// Compare returns the ways in which report differs from pinned. A mismatch quotes pieces of the report,
// and a piece of a secret could no longer be masked, so the mismatches are worded from a masked report.
func (s *Spec) Compare(pinned *manifest.Manifest, report *manifest.Report) []manifest.Mismatch {
	if len(pinned.Compare(report)) == 0 {
		return nil
	}
	if mismatches := pinned.Compare(report.Masked(s.Mask)); len(mismatches) > 0 {
		return mismatches
	}
	return []manifest.Mismatch{{Message: "it reports a secret where its manifest has a mask"}}
}

// Remedy tells the user how to accept tools that differ from the manifest.
func (s *Spec) Remedy() string {
	if s.Package.IsFetched() {
		return "Only its publisher can change its manifest. To look for a newer version, run: frockhost update " + s.Package.Manifest.ID
	}
	return fmt.Sprintf("If the change is meant, run: frockhost manifest %s && frockhost lock", text.ShellWord(s.Package.Source))
}
