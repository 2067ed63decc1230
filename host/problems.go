package host

import (
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/mount"
)

// A problemKind is one of the ways in which a host can fall short of what its composition says.
type problemKind int

const (
	fileProblem  problemKind = iota // The composition cannot be read, or is invalid.
	lockProblem                     // The sources cannot be locked, under WatchOptions.Lock.
	mountProblem                    // A package does not mount.
	problemKinds
)

// problems holds a host's current problem of each kind. It is safe for concurrent use.
type problems struct {
	env *mount.Environment

	mu    sync.Mutex
	texts [problemKinds]string
}

// set replaces the problem of one kind, and tells the user if the problem is a new one. An empty text clears it.
func (p *problems) set(kind problemKind, text string) {
	p.mu.Lock()
	isNew := text != "" && text != p.texts[kind]
	p.texts[kind] = text
	p.mu.Unlock()
	if !isNew {
		return
	}
	lines := strings.Split(text, "\n")
	p.env.Warn(failure.Warning{Message: lines[0], Diagnostics: lines[1:]})
	p.env.Notices.Publish(mount.Notice{Kind: mount.NoticeProblem, Text: text})
}

// setError is set for a problem that err explains. consequence says what the host does about it.
func (p *problems) setError(kind problemKind, consequence string, err error) {
	var text string
	if err != nil {
		text = failure.Indent(consequence, strings.Split(err.Error(), "\n"))
	}
	p.set(kind, text)
}

func (p *problems) String() string {
	p.mu.Lock()
	texts := p.texts
	p.mu.Unlock()
	return strings.Join(slices.DeleteFunc(texts[:], func(text string) bool { return text == "" }), "\n")
}
