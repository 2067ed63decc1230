//go:build !(linux && (amd64 || arm64))

package sandbox

import (
	"cmp"
	"errors"
	"os"
	"syscall"
	"time"
)

// Check returns an *UnavailableError if p's mode forbids running it unconfined.
func (p *Program) Check() error { return cmp.Or(thisSystem().admit(p.Mode), p.validate()) }

// ChildFilter returns nil, since this system has no seccomp.
func (*Program) ChildFilter() []byte { return nil }

// StartProgram runs p unconfined, if Check allows that. On this system, children that leave the program's
// process group outlive it, and its usage is not measured.
func StartProgram(p Program) (*ProcessTree, error) {
	if len(p.Argv) == 0 {
		return nil, errNoProgram
	}
	if err := p.Check(); err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	return withHostProxy(p, func(env []string) (*ProcessTree, error) {
		child, err := startChild(p.Argv[0], p.Argv, &os.ProcAttr{
			Dir: p.Dir,
			// The slice is never nil, since nil would pass on the host's environment.
			Env:   append([]string{}, withSystemRoot(env)...),
			Files: []*os.File{cmp.Or(p.Stdin, null), cmp.Or(p.Stdout, null), cmp.Or(p.Stderr, null)},
			Sys:   detached(),
		})
		if err != nil {
			return nil, err
		}
		unmeasured := func() (time.Duration, int64, error) { return 0, 0, errors.ErrUnsupported }
		ask := func() { _ = child.process.Signal(syscall.SIGTERM) } // Signalling fails on Windows, and once the program has ended.
		return &ProcessTree{child: child, done: child.Done(), kill: child.Kill, ask: ask, measure: unmeasured}, nil
	})
}
