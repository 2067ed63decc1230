package host

import (
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/policy"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/pack"
	"github.com/frockhost/frockhost/internal/statedir"
)

// A site is a composition file and the places around it: what Open, Lock and Verify all start from.
type site struct {
	opts     Options
	log      hclog.Logger
	dir      string // the file's folder
	stateDir string
	packer   *pack.Packer
	builtins *catalog
	state    *State           // nil where nothing is to be stored
	project  *project.Project // whose data that is; nil in a trial

	// file is the one being mounted, and belongs to whoever is mounting. Others read authority.
	file      *composition.File
	owners    map[string]project.Owner  // of the packages being mounted, by source; likewise the mounter's
	authority atomic.Pointer[authority] // nil where nothing is served

	pool    pool
	effects pipeline.EffectClock
	vault   secret.Vault
	notices noticeboard
	// policy is the current file's. A run on an older generation must pass it as well as its own.
	policy atomic.Pointer[policy.Policy]

	warnMu  sync.Mutex
	advised map[string]bool
}

func newSite(path string, opts *Options) (*site, error) {
	file, err := composition.Load(path)
	if err != nil {
		return nil, err
	}
	return siteOf(file, opts.withDefaults(path))
}

func siteOf(file *composition.File, opts Options) (*site, error) {
	if err := statedir.Prepare(opts.StateDir); err != nil {
		return nil, err
	}
	store, err := blobs.Open(filepath.Join(opts.StateDir, "blobs"))
	if err != nil {
		return nil, err
	}
	builtins, err := loadBuiltins()
	if err != nil {
		return nil, err
	}
	s := &site{opts: opts, log: opts.Logger, file: file, stateDir: opts.StateDir, builtins: builtins, advised: map[string]bool{}}
	if file != nil {
		s.dir = file.Dir()
	}
	s.packer = &pack.Packer{
		Blobs: store, Builtins: builtins.manifests, Bundler: opts.Bundler, Progress: opts.Progress,
		Warn: func(p composition.Problem) { s.warn(warningOf(p)) },
	}
	return s, nil
}

func (s *site) warn(w Warning) {
	s.warnMu.Lock()
	defer s.warnMu.Unlock()
	s.opts.Warn(w)
}

// advise gives a warning once, however many reloads come upon it.
func (s *site) advise(w Warning) {
	s.warnMu.Lock()
	defer s.warnMu.Unlock()
	if key := w.String(); !s.advised[key] {
		s.advised[key] = true
		s.opts.Warn(w)
	}
}

// collectWarnings sends the site's warnings to list, and no longer to the caller's Warn.
func (s *site) collectWarnings(list *[]Warning) {
	s.opts.Warn = func(w Warning) { *list = append(*list, w) }
}
