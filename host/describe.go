package host

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/frockhost/frockhost/host/internal/mount"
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
	return WrappedServer{Dir: dir}.describe(ctx, file, opts.withDefaults(dir))
}

// A WrappedServer is an MCP server, and what it needs in order to start and list its tools.
type WrappedServer struct {
	// Dir is the folder of the server's package.
	Dir string
	// Manifest, if set, stands in for the manifest in Dir.
	Manifest *manifest.Manifest
	// Args follow the manifest's command.
	Args []string
	// Env holds the server's environment variables.
	Env map[string]string
	// Secrets says when ${secret:NAME} in Args, Env and headers stands for the real secret, and not for a placeholder.
	Secrets SecretUse
	// Workspace holds the folders that the server is granted. It can only read them.
	Workspace []composition.WorkspaceGrant
	// HTTP and TCP are the server's network grants.
	HTTP []composition.HTTPGrant
	TCP  []string
	// Composition, if set, stands in for the text of the composition file, which declares the secrets.
	Composition []byte
}

// A SecretUse says when a server on this machine is given its secrets while it is described. A secret that is missing
// is always a placeholder.
type SecretUse = mount.SecretUse

// These are the values of a [SecretUse].
const (
	// SecretsIfNeeded gives them only to code that the lock pins, or that offers nothing with placeholders.
	SecretsIfNeeded = mount.SecretsIfNeeded
	// SecretsNever is for a dry run.
	SecretsNever = mount.SecretsNever
	// SecretsAtOnce is for a server whose tools depend on its secrets.
	SecretsAtOnce = mount.SecretsAtOnce
)

// DescribeServer is [Describe] for a server that is to join the composition file, which need not
// exist yet. The server starts in the file's folder, and cannot read the composition's secrets or state.
func DescribeServer(ctx context.Context, file string, server WrappedServer, opts *Options) (*manifest.Report, error) {
	f, err := server.composition(file)
	if err != nil {
		return nil, err
	}
	return server.describe(ctx, f, opts.withDefaults(file))
}

// composition returns the composition at path as it will be when the server has joined it.
func (s WrappedServer) composition(path string) (*composition.File, error) {
	f, err := composition.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = emptyComposition(path)
	}
	if err == nil && s.Composition != nil {
		return composition.Parse(path, s.Composition)
	}
	return f, err
}

func emptyComposition(path string) (*composition.File, error) {
	return composition.Parse(path, []byte("version: 1"))
}

func (s WrappedServer) describe(ctx context.Context, file *composition.File, opts mount.Options) (_ *manifest.Report, err error) {
	m := composition.Member{Source: s.Dir, Args: s.Args, Limits: composition.DefaultLimits()}
	m.Grants = composition.Grants{Env: s.Env, HTTP: s.HTTP, TCP: s.TCP, ArgSecrets: composition.SecretsIn(s.Args...)}
	for _, w := range s.Workspace {
		w.Write = false
		w.Path, err = filepath.Abs(w.Path)
		if err != nil {
			return nil, err
		}
		m.Grants.Workspace = append(m.Grants.Workspace, w)
	}
	m.Dir, err = filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	return mount.Describe(ctx, file, mount.Candidate{Member: m, Draft: s.Manifest, Secrets: s.Secrets}, opts)
}
