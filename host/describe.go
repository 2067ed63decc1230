package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Describe builds the package in dir, runs it with no config and no authority, and returns what it
// says of itself. It needs no composition and keeps no state. opts may be nil.
//
// A package that does not build, start or answer gives a [*MountError].
func Describe(ctx context.Context, dir string, opts *Options) (*manifest.Report, error) {
	file, err := emptyComposition(composition.FileName)
	if err != nil {
		return nil, err
	}
	return describe(ctx, file, WrappedServer{Dir: dir}, opts.withDefaults(dir))
}

// A WrappedServer is an MCP server, and what it needs in order to start and list its tools.
type WrappedServer struct {
	// Dir is the folder of its package.
	Dir string
	// Manifest, if set, stands in for the one in Dir.
	Manifest *manifest.Manifest
	// Args follow the manifest's command.
	Args []string
	// Env is its variables. Each ${secret:NAME} becomes a placeholder.
	Env map[string]string
	// Workspace is granted for reading only.
	Workspace []composition.WorkspaceGrant
}

// DescribeServer is [Describe] for a server that is to join the composition file, which need not
// exist yet. The server starts in the file's folder, and cannot read its secrets or its state.
func DescribeServer(ctx context.Context, file string, server WrappedServer, opts *Options) (*manifest.Report, error) {
	f, err := composition.Load(file)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = emptyComposition(file)
	}
	if err != nil {
		return nil, err
	}
	o := opts.withDefaults(file)
	o.SecretFiles = append(slices.Clone(o.SecretFiles), o.StateDir) // the trial has a state folder of its own
	return describe(ctx, f, server, o)
}

func emptyComposition(path string) (*composition.File, error) {
	return composition.Parse(path, []byte("version: 1"))
}

func describe(ctx context.Context, file *composition.File, server WrappedServer, o Options) (*manifest.Report, error) {
	member, err := server.member()
	if err != nil {
		return nil, err
	}
	if o.StateDir, err = os.MkdirTemp("", "frockhost-describe-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(o.StateDir)
	s, err := siteOf(file, o)
	if err != nil {
		return nil, err
	}

	var code composition.Code
	if server.Manifest != nil {
		code, err = s.packer.FromDraft(ctx, member, server.Manifest)
	} else {
		code, err = s.packer.FromSource(ctx, member)
	}
	who := identity{source: server.Dir}
	var report *manifest.Report
	if err == nil {
		p := &composition.Package{Member: member, Manifest: code.Manifest, Artifact: code.Artifact}
		who = identityOf(p)
		report, err = instance.Describe(ctx, s.spec(p))
	}
	switch {
	case err == nil:
		return report, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &MountError{Failures: who.failures(err)}
}

func (t WrappedServer) member() (m composition.Member, err error) {
	m = composition.Member{Source: t.Dir, Args: t.Args, Limits: composition.DefaultLimits()}
	m.Grants.Env = map[string]string{}
	for name, value := range t.Env {
		m.Grants.Env[name] = composition.ExpandSecrets(value, func(string) string { return "placeholder" })
	}
	for _, w := range t.Workspace {
		if w.Path, err = filepath.Abs(w.Path); err != nil {
			return m, err
		}
		w.Write = false
		m.Grants.Workspace = append(m.Grants.Workspace, w)
	}
	m.Dir, err = filepath.Abs(t.Dir)
	return m, err
}
