package mount

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/builtin"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/pack"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/manifest"
)

// Options are host.Options, which documents them. The two types convert, so the compiler keeps them alike.
type Options struct {
	StateDir    string
	Sandbox     sandbox.Mode
	Dev         bool
	FallBack    bool
	InstallLate bool
	LeaveOut    bool
	Needs       string
	Offline     bool
	SecretFiles []string
	Providers   map[string]model.Factory
	Bundler     func(ctx context.Context, dir, entry string) ([]byte, composition.Build, error)
	Registry    oci.Registry
	Logger      hclog.Logger
	Progress    func(message string)
	Warn        func(failure.Warning)
	Trace       pipeline.Trace
}

// WithDefaults returns a copy of o, which may be nil, with the defaults for the composition at path.
func (o *Options) WithDefaults(path string) Options {
	out := *cmp.Or(o, &Options{})
	out.StateDir = cmp.Or(out.StateDir, filepath.Join(filepath.Dir(path), statedir.DefaultName))
	if abs, err := filepath.Abs(out.StateDir); err == nil {
		out.StateDir = abs
	}
	if out.Sandbox != sandbox.BestEffort && out.Sandbox != sandbox.Off {
		out.Sandbox = sandbox.Required
	}
	if out.Logger == nil {
		out.Logger = hclog.NewNullLogger()
	}
	if out.Warn == nil {
		out.Warn = func(failure.Warning) {}
	}
	return out
}

// An Environment is what all the generations of one composition share: the state folder, the secrets, the
// running packages and the file that is in force. It is safe for concurrent use.
//
// An environment that only locks, verifies or describes packages is called a trial. A trial has no project and
// no file in force, and has state only if it makes checks.
type Environment struct {
	Options
	State   *state.Folder
	Project *project.Project
	Vault   secret.Vault
	Effects pipeline.EffectClock
	Notices Noticeboard
	// LateMounts receives when a server that a launch did not wait for has mounted or failed. Another launch then
	// takes the outcome into account.
	LateMounts chan struct{}

	opened   *composition.File // The file as it was when the environment was made.
	current  atomic.Pointer[currentConfig]
	pins     lockFile       // The lock as the last launch read it. Only a launch uses it.
	loginsIn string         // The state folder that holds the logins to remote servers, which is never a temporary one.
	refusals *advice.Record // Keeps what packages are refused. It is nil for a composition that is not saved yet.
	packer   *pack.Packer
	builtins *builtin.Catalog
	registry registry

	warnMu sync.Mutex
	warned map[string]bool // The warnings that WarnOnce has given.
}

// NewTrial returns a trial for the composition at path. The trial adds its warnings to the list.
func NewTrial(path string, opts *Options, warnings *[]failure.Warning) (*Environment, error) {
	return NewDraftTrial(path, nil, opts, warnings)
}

// NewDraftTrial is like NewTrial, but draft, if it is not nil, stands in for the file at path.
func NewDraftTrial(path string, draft Draft, opts *Options, warnings *[]failure.Warning) (_ *Environment, err error) {
	o := opts.WithDefaults(path)
	o.Warn = func(w failure.Warning) { *warnings = append(*warnings, w) }
	var file *composition.File
	if draft == nil {
		file, err = composition.Load(path)
	} else {
		file, err = composition.Parse(path, draft.Text())
	}
	if err != nil {
		return nil, err
	}
	e, err := newEnvironment(file, o)
	if err == nil && draft == nil {
		e.refusals = advice.NewRecord(e.StateDir, e.Logger)
	}
	return e, err
}

// Open returns an environment that can serve the composition at path. The caller must close it.
func Open(ctx context.Context, path string, opts *Options) (*Environment, error) {
	file, err := composition.Load(path)
	if err != nil {
		return nil, err
	}
	e, err := newEnvironment(file, opts.WithDefaults(path))
	if err != nil {
		return nil, err
	}
	e.refusals = advice.NewRecord(e.StateDir, e.Logger)
	if err := e.Enforce(file); err != nil {
		return nil, err
	}
	if err := e.bindProject(ctx); err != nil {
		return nil, err
	}
	e.State, err = state.Open(e.StateDir, e.Logger)
	return e, err
}

func newEnvironment(file *composition.File, opts Options) (*Environment, error) {
	if err := statedir.Prepare(opts.StateDir); err != nil {
		return nil, err
	}
	store, err := state.OpenBlobs(opts.StateDir)
	if err != nil {
		return nil, err
	}
	builtins, err := builtin.Load()
	if err != nil {
		return nil, err
	}
	e := &Environment{Options: opts, opened: file, loginsIn: opts.StateDir, builtins: builtins, warned: map[string]bool{}, LateMounts: make(chan struct{}, 1)}
	e.registry.running = map[instanceKey]*mountedPackage{}
	e.packer = &pack.Packer{
		Blobs: store, Builtins: builtins.Manifests, Bundler: opts.Bundler, Progress: opts.Progress,
		StateDir: opts.StateDir, Offline: opts.Offline, Registry: opts.Registry,
		ReadCopy: func(pin composition.Pin) ([]byte, error) { return readCopy(file, pin) },
		Warn:     func(p composition.Problem) { e.Warn(warningOf(p)) },
	}
	return e, nil
}

// Close waits until every generation that has been let go has stopped, and then closes the state folder.
func (e *Environment) Close() error {
	e.registry.stopping.Wait()
	return e.State.Close()
}

// Warn gives a warning to the program that embeds the host, one at a time.
func (e *Environment) Warn(w failure.Warning) {
	e.warnMu.Lock()
	defer e.warnMu.Unlock()
	e.Options.Warn(w)
}

// WarnOnce is Warn for a warning that every reload would otherwise repeat.
func (e *Environment) WarnOnce(w failure.Warning) {
	e.warnMu.Lock()
	defer e.warnMu.Unlock()
	if key := w.String(); !e.warned[key] {
		e.warned[key] = true
		e.Options.Warn(w)
	}
}

func warningOf(p composition.Problem) failure.Warning {
	return failure.Warning{Package: cmp.Or(p.ID, p.Source), Message: p.Message, Diagnostics: p.Diagnostics}
}

// storeFailures keeps the failures of a generation's packages for `frockhost failures`, if there is state.
func (e *Environment) storeFailures(generation manifest.Digest, failures failure.List) {
	if e.State == nil {
		return
	}
	for _, f := range failures.Masked(e.Vault.Mask) {
		e.State.AddFailure(state.StoredFailure{
			PackageID: f.Package, GenerationID: string(generation), Phase: f.Phase, Message: f.Message, Diagnostics: f.Diagnostics,
		})
	}
}

// relativeTo shortens a path for the user, if the path lies in the folder dir.
func relativeTo(dir, path string) string {
	if rel, ok := hostfs.Below(dir, path); ok {
		return filepath.ToSlash(rel)
	}
	return path
}
