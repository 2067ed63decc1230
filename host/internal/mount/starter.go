package mount

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/builtin"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// A starter runs one package. By itself it starts processes that have no authority, which is enough to hear what
// they report.
type starter interface {
	instance.Starter
	// serve mounts the package with the authority of its bindings, and keeps it running.
	serve(context.Context, *instance.Spec, *binding.Set, packageWatcher) (processes, failure.List)
}

// starterFor returns the starter for a package's kind of runtime. This is the one place that tells the kinds apart.
func (m *mounter) starterFor(p *composition.Package, cleared func() error) starter {
	artifact, kind, stored := p.Artifact, p.Manifest.Runtime.Kind, m.packer.Blobs
	start := &instance.Plugin{Open: builtin.OpenSelf, Cleared: cleared, Sandbox: m.Sandbox}
	switch {
	case p.Builtin != "":
		start.Args = m.builtins.Packages[p.Builtin]
	case p.Manifest.Runtime.IsRemote() && m.Offline:
		return offlineServer{}
	case p.Manifest.Runtime.IsRemote():
		return remoteServer{m.serverFor(p, cleared)}
	case kind == manifest.RuntimeMCP:
		return m.serverFor(p, cleared)
	case kind == manifest.RuntimeJS:
		start.Args = m.builtins.Runtimes[kind]
		if start.Args == nil {
			start.Open = func() (*os.File, error) { return nil, noRuntime(kind) }
		}
		start.Bundle = func() ([]byte, error) {
			data, err := stored.Read(artifact)
			return data, explainBlob(artifact, err)
		}
	default:
		start.Open = func() (*os.File, error) {
			f, err := stored.OpenUnchecked(artifact)
			return f, explainBlob(artifact, err)
		}
		start.Check = func(f *os.File) error { return explainBlob(artifact, blobs.CheckFile(f, artifact)) }
	}
	if p.RunsPython() {
		return polyglot{plugin{start}, m.pythonFor(p, cleared)}
	}
	return plugin{start}
}

func (m *mounter) serverFor(p *composition.Package, cleared func() error) *server {
	return &server{env: m.Environment, owner: m.ownerOf(p), cleared: cleared, grants: fixedGrants{*p, m.file}, secrets: m.secretMode()}
}

func (m *mounter) specFor(p *composition.Package, s starter) *instance.Spec {
	return &instance.Spec{Package: *p, Starter: s, Logger: m.Logger.Named(p.Manifest.ID), Mask: m.Vault.For(p.Grants).Mask}
}

// A plugin is the starter of a Go, JavaScript, prebuilt or builtin package.
type plugin struct{ *instance.Plugin }

// serve gives each script a process to itself. Any other plugin serves its calls side by side.
func (p plugin) serve(ctx context.Context, spec *instance.Spec, bindings *binding.Set, _ packageWatcher) (processes, failure.List) {
	p.Handler = bindings.Handle
	if spec.Package.RunsScripts() {
		return instance.StartPool(ctx, spec)
	}
	return instance.StartGroup(ctx, spec)
}

func noRuntime(kind manifest.RuntimeKind) error {
	return &composition.Problem{
		Message:     fmt.Sprintf("this program has no runtime for %s packages", kind),
		Diagnostics: []string{"A program that embeds the host passes one to host.Main."},
	}
}

// explainBlob turns the error for a stored artifact that is changed or gone into a problem with a remedy. It returns
// any other error as it is.
func explainBlob(artifact manifest.Digest, err error) error {
	if !errors.Is(err, blobs.ErrCorrupt) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return &composition.Problem{
		Message: "the stored artifact does not hash to its pin, so it was not started",
		Diagnostics: []string{
			fmt.Sprintf("pinned: %s", artifact), err.Error(),
			"Find out what changed the state folder. To restore the artifact, run: frockhost verify",
		},
	}
}

// A packageWatcher tells the operator what happens to a package after it has mounted.
type packageWatcher struct {
	env        *Environment
	id         string
	generation manifest.Digest // The generation that started the package.
}

func (w packageWatcher) Restarting() {
	if trace := w.env.Trace.Restarted; trace != nil {
		trace(w.id)
	}
}

func (w packageWatcher) RestartFailed(failures failure.List) {
	w.env.storeFailures(w.generation, failures)
}

func (w packageWatcher) MountedLate(failures failure.List) {
	w.env.storeFailures(w.generation, failures)
	select {
	case w.env.LateMounts <- struct{}{}:
	default:
	}
}

func (w packageWatcher) toolWithdrawn(failures failure.List) {
	w.env.storeFailures(w.generation, failures)
	for _, f := range failures {
		w.env.Warn(failure.Warning{Package: f.Package, Message: f.Message, Diagnostics: f.Diagnostics})
		w.env.Notices.Publish(Notice{Kind: NoticeChanged, Package: f.Package, Text: fmt.Sprintf("In package %s, %s.", f.Package, f.Message)})
	}
}
