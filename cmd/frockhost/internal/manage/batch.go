package manage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/frockhost/frockhost/internal/install"
)

// maxInstalls is how many servers are installed at once. An install mostly waits for its registry.
const maxInstalls = 4

// errNoneAdded has a change undone whose failures have been reported one by one.
var errNoneAdded = errors.New("no package was added")

// AddAll adds packages in order, each whole or not at all, and calls done with the index and the result of each. It stops
// early only if ctx ends. Servers are installed ahead of their turn, several at a time.
func (p Project) AddAll(ctx context.Context, requests []Request, done func(int, *Outcome, error)) {
	err := p.Change(ctx, func(c *Change) error { return c.addAll(ctx, requests, done) })
	if err != nil && !errors.Is(err, errNoneAdded) && ctx.Err() == nil {
		for i := range requests {
			done(i, nil, err)
		}
	}
}

func (c *Change) addAll(ctx context.Context, requests []Request, done func(int, *Outcome, error)) error {
	dir, err := c.stage("installs")
	if err != nil {
		return err
	}
	ahead := c.installAhead(ctx, dir, requests)
	defer ahead.close()
	result := errNoneAdded
	for i, r := range requests {
		r.early = ahead.installs[i]
		var outcome *Outcome
		err := (&Change{Project: c.Project}).run(func(one *Change) (err error) {
			outcome, err = one.add(ctx, r)
			return err
		})
		if err == nil {
			result = nil
		} else if ctx.Err() != nil {
			break
		}
		done(i, outcome, err)
	}
	return result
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
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// installAhead starts the installs, each in a folder of its own below dir.
func (p Project) installAhead(ctx context.Context, dir string, requests []Request) *batch {
	b := &batch{installs: map[int]*earlyInstall{}}
	ctx, b.stop = context.WithCancel(ctx)
	if len(requests) < 2 || p.Options.Offline {
		return b
	}
	queue := make(chan *earlyInstall, len(requests))
	defer close(queue)
	for i, r := range requests {
		if r.Package != nil && r.ID != "" && !exists(p.serverFolder(r.ID)) {
			b.installs[i] = &earlyInstall{dir: filepath.Join(dir, strconv.Itoa(i)), spec: *r.Package, done: make(chan struct{})}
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
}
