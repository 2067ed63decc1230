package manage

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/statedir"
)

// maxInstalls is how many servers are installed at once. An install mostly waits for its registry.
const maxInstalls = 4

// AddAll adds packages in order, each whole or not at all, and calls done with the index and the result of each. It stops
// early only if ctx ends. Servers are installed ahead of their turn, several at a time.
func (p Project) AddAll(ctx context.Context, requests []Request, done func(int, *Outcome, error)) {
	ahead := p.installAhead(ctx, requests)
	defer ahead.close()
	for i, r := range requests {
		r.early = ahead.installs[i]
		outcome, err := p.Add(ctx, r)
		if err != nil && ctx.Err() != nil {
			return
		}
		done(i, outcome, err)
	}
}

// An earlyInstall is a server that is being installed in a folder of its own, before it is added.
type earlyInstall struct {
	dir  string
	spec install.Spec
	// done is closed once server and err are set.
	done   chan struct{}
	server install.Server
	err    error
}

// moveTo waits for the install, and puts its files in place of the empty folder dir.
func (e *earlyInstall) moveTo(dir string) (install.Server, error) {
	<-e.done
	if e.err != nil {
		return install.Server{}, e.err
	}
	if err := os.Remove(dir); err != nil {
		return install.Server{}, err
	}
	return e.server, os.Rename(e.dir, dir)
}

// A batch holds the early installs of one call to [Project.AddAll], by the index of their requests.
type batch struct {
	installs map[int]*earlyInstall
	dir      string
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// installAhead starts the installs. Without a folder for them it starts none, and each server is installed in its turn.
func (p Project) installAhead(ctx context.Context, requests []Request) *batch {
	b := &batch{installs: map[int]*earlyInstall{}}
	ctx, b.stop = context.WithCancel(ctx)
	if len(requests) < 2 || p.Options.Offline {
		return b
	}
	// The folder is beside the servers' own, since a rename cannot leave its file system.
	b.dir, _ = os.MkdirTemp(filepath.Dir(p.File), ".frockhost-install-")
	queue := make(chan *earlyInstall, len(requests))
	defer close(queue)
	for i, r := range requests {
		if b.dir != "" && r.Package != nil && r.ID != "" && !exists(p.serverFolder(r.ID)) {
			b.installs[i] = &earlyInstall{dir: filepath.Join(b.dir, r.ID), spec: *r.Package, done: make(chan struct{})}
			queue <- b.installs[i]
		}
	}
	for range maxInstalls {
		b.workers.Go(func() {
			for e := range queue {
				e.server, e.err = install.Create(ctx, e.dir, e.spec)
				close(e.done)
			}
		})
	}
	return b
}

func (b *batch) close() {
	b.stop()
	b.workers.Wait()
	if b.dir != "" {
		_ = statedir.RemoveAll(b.dir) // Every package has been added or refused by now, whatever becomes of this folder.
	}
}
