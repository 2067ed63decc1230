package host

import (
	"context"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/composition"
)

// A serverHome is the lasting home of a mounted server. A nil one stands for none.
type serverHome struct {
	program.Home
	release func()
}

// enterServerHome returns p's home, which gc spares until it is left. It returns nil where there is no state.
func (s *site) enterServerHome(ctx context.Context, p *composition.Package) (*serverHome, error) {
	if s.state == nil {
		return nil, nil
	}
	h := program.ServerHome(s.state.dir, s.ownerOf(p).Key())
	release, err := h.Enter(ctx)
	if err != nil {
		return nil, err
	}
	return &serverHome{h, release}, nil
}

// under returns the path of the home for callers with an isolation. A worktree gets a copy, which goes
// with it, just as it has a copy of the repository.
func (h *serverHome) under(isolation binding.Isolation) (string, error) {
	switch {
	case h == nil:
		return "", nil
	case isolation.Tree == nil:
		return h.Path, nil
	}
	own := program.ServerHome(isolation.Tree.Scratch(), h.Owner)
	return own.Path, program.CopyHome(h.Path, own.Path)
}

func (h *serverHome) leave() {
	if h != nil {
		h.release()
	}
}
