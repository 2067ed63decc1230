package manage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/manifest"
)

// A trial says how to start an MCP server in order to hear what it offers.
type trial struct {
	// doc is the composition as it will be, and entry is the server's entry in it.
	doc   *edit.Document
	entry composition.Member
	// dir holds the server's files. It is the entry's own folder, or a staged one.
	dir     string
	secrets host.SecretUse
}

func (t trial) server(m *manifest.Manifest) host.WrappedServer {
	g := t.entry.Grants
	return host.WrappedServer{
		Dir: t.dir, Manifest: m, Args: t.entry.Args, Env: g.Env, Workspace: g.Workspace, HTTP: g.HTTP, TCP: g.TCP,
		Secrets: t.secrets, Composition: t.doc.Text(),
	}
}

// Wrapped is a server whose manifest has been written.
type Wrapped struct {
	// Before is the manifest that was there, or nil. After is the manifest as written.
	Before, After *manifest.Manifest
	Report        *manifest.Report
}

// Describe builds and starts the package in dir, and returns what it says of itself. A server is started as the
// composition starts it.
func (p Project) Describe(ctx context.Context, dir string) (*manifest.Report, error) {
	m, err := manifest.Load(dir)
	if err != nil || m.Runtime.Kind != manifest.RuntimeMCP {
		return host.Describe(ctx, dir, p.Options)
	}
	doc, err := edit.Open(p.File)
	if err != nil {
		return nil, err
	}
	entry, _ := doc.InFolder(dir)
	return p.hear(ctx, trial{doc: doc, entry: entry, dir: dir}, m)
}

func (p Project) hear(ctx context.Context, t trial, m *manifest.Manifest) (*manifest.Report, error) {
	report, err := host.DescribeServer(ctx, p.File, t.server(m), p.Options)
	if err != nil {
		return nil, err
	}
	for _, message := range report.Warnings {
		p.warn(host.Warning{Package: m.ID, Message: message})
	}
	return report, nil
}

// rewrap writes the manifest of a listed server into t.dir, with what the server offers now. If t.dir is a staged
// folder, the manifest keeps the other fields of the one in the entry's folder. The fields of server that are set,
// such as a new Command, replace the manifest's, and its Dir is ignored.
func (c *Change) rewrap(ctx context.Context, t trial, server scaffold.Server) (*Wrapped, error) {
	if staged := filepath.Join(t.dir, manifest.FileName); !exists(staged) {
		old, err := hostfs.ReadSmall(filepath.Join(t.entry.Dir, manifest.FileName), manifest.MaxSize)
		if err == nil {
			err = c.Write(staged, old)
		}
		if err != nil {
			return nil, err
		}
	}
	server.Dir = t.dir
	d, err := draftOf(server)
	if err != nil {
		return nil, err
	}
	return c.writeManifest(ctx, t, d)
}

// dependsOnSecrets reports whether err may mean that a server, which has listed its tools with placeholders, lists others
// when it is pinned with its secrets.
func dependsOnSecrets(entry composition.Member, err error) bool {
	mount, ok := errors.AsType[*host.MountError](err)
	return ok && len(entry.Grants.SecretNames()) > 0 &&
		slices.ContainsFunc(mount.Failures, func(f host.Failure) bool { return f.Phase == host.PhaseHealth })
}

// A draft is a server's manifest that does not say yet what the server offers now.
type draft struct {
	*manifest.Manifest
	text []byte
}

func draftOf(server scaffold.Server) (draft, error) {
	text, err := server.Draft()
	if err != nil {
		return draft{}, err
	}
	m, err := manifest.Parse("the new "+manifest.FileName, text)
	return draft{m, text}, err
}

// writeManifest starts the server, and writes the draft with what it offers. This is the one way to wrap a server.
func (c *Change) writeManifest(ctx context.Context, t trial, d draft) (*Wrapped, error) {
	report, err := c.hear(ctx, t, RecordingAll(d.Manifest))
	if err != nil {
		return nil, err
	}
	if len(report.Tools) == 0 && !report.MCP.HasContent() {
		return nil, fmt.Errorf("the server %s offers no tool, prompt or resource that can be used", d.ID)
	}
	if c.firstVersionSuffices(ctx, t, d, report) {
		report = report.WithoutMCP()
	}
	path := filepath.Join(t.dir, manifest.FileName)
	before, _ := manifest.Load(t.dir) // The draft was made from it, so it can only be missing.
	text, err := manifest.Update(d.text, report)
	if err == nil {
		err = c.Write(path, text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not written: %w", path, err)
	}
	after, err := manifest.Parse(path, text)
	if err == nil {
		err = context.Cause(ctx) // An interrupted second start must not decide the manifest's version.
	}
	return &Wrapped{Before: before, After: after, Report: report}, err
}

// RecordingAll returns m, or a copy that has the field "mcp". A server whose manifest lacks it is asked only for tools.
func RecordingAll(m *manifest.Manifest) *manifest.Manifest {
	if m.MCP != nil {
		return m
	}
	all := *m
	all.MCP = &manifest.Server{}
	return &all
}

// firstVersionSuffices reports whether the server loses nothing in a manifest of schemaVersion 1, which older hosts
// read too. The host speaks less of MCP under such a manifest, and tells of no roots, so the server is tried that way.
func (p Project) firstVersionSuffices(ctx context.Context, t trial, d draft, report *manifest.Report) bool {
	if !report.IsPlain() || len(report.Warnings) > 0 {
		return false
	}
	text, err := manifest.Update(d.text, report.WithoutMCP())
	if err != nil {
		return false
	}
	m, err := manifest.Parse(manifest.FileName, text)
	if err != nil || m.SchemaVersion != 1 ||
		slices.Contains(m.Permissions, manifest.PermWorkspaceRead) || slices.Contains(m.Permissions, manifest.PermWorkspaceWrite) {
		return false
	}
	quiet := *p.Options
	quiet.Warn = nil // The first start has given the same warnings.
	again, err := host.DescribeServer(ctx, p.File, t.server(m), &quiet)
	return err == nil && len(m.Compare(again)) == 0
}
