package wire

import "context"

// Pipe returns two connections joined in memory, which serve a and b. Closing either ends both.
func Pipe(a, b Handler) (*Conn, *Conn) {
	ctx, end := context.WithCancelCause(context.Background())
	toA, toB := make(chan *Frame), make(chan *Frame)
	return newConn(ctx, end, pipeEnd{ctx, toA, toB}, a, stallTimeout), newConn(ctx, end, pipeEnd{ctx, toB, toA}, b, stallTimeout)
}

type pipeEnd struct {
	ctx context.Context
	in  <-chan *Frame
	out chan<- *Frame
}

func (p pipeEnd) Send(f *Frame) error {
	select {
	case p.out <- f:
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p pipeEnd) Recv() (*Frame, error) {
	select {
	case f := <-p.in:
		return f, nil
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}
