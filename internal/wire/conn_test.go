package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo answers with the request's own message, after the misbehaviour or nested call that the method names.
func echo(ctx context.Context, req *Request) (proto.Message, error) {
	var in Start
	if err := req.Decode(&in); err != nil {
		return nil, err
	}
	switch req.Method {
	case "wait":
		<-ctx.Done()
	case "double":
		in.Config = bytes.Repeat(in.GetConfig(), 2)
	case "panic":
		panic("bad \xff byte")
	case "nest":
		return &in, req.Conn.Call(ctx, "inner", &in, &in)
	}
	return &in, nil
}

func connect(t *testing.T, ours, theirs Handler) *Conn {
	c, _ := Pipe(ours, theirs)
	t.Cleanup(func() { c.Close(nil) })
	return c
}

// connectRaw returns a connection and the peer's end of its stream, which nothing reads.
func connectRaw(t *testing.T, h Handler) (*Conn, pipeEnd) {
	ctx, end := context.WithCancelCause(t.Context())
	in, out := make(chan *Frame), make(chan *Frame)
	return newConn(ctx, end, pipeEnd{ctx, in, out}, h, stallTimeout), pipeEnd{ctx, out, in}
}

func TestEachCallerGetsItsOwnReply(t *testing.T) {
	c := connect(t, nil, echo)
	go c.Call(t.Context(), "wait", &Start{}, &Start{}) //nolint:errcheck // This call only has to stay in flight.
	var wg sync.WaitGroup
	for i := range 1000 {
		wg.Go(func() {
			in, out := &Start{Config: fmt.Append(nil, i)}, &Start{}
			if err := c.Call(t.Context(), "echo", in, out); err != nil || !proto.Equal(in, out) {
				t.Errorf("call %d = %v, %v", i, out, err)
			}
		})
	}
	wg.Wait()
}

func TestFailuresStayWithTheirCall(t *testing.T) {
	c := connect(t, nil, echo)
	for _, tc := range []struct {
		method  string
		size    int
		code    Code
		notSent bool
	}{
		{"echo", MaxMessage + 1<<20, CodeTooLarge, true},
		{"double", MaxMessage, CodeTooLarge, false},
		{"panic", 0, CodeFailed, false},
		{"nest", 0, CodeUnknownMethod, false},
		{"echo", MaxMessage, "", false},
	} {
		err := c.Call(t.Context(), tc.method, &Start{Config: make([]byte, tc.size)}, &Start{})
		if CodeOf(err) != tc.code || errors.Is(err, ErrNotSent) != tc.notSent || (err == nil) != (tc.code == "") {
			t.Errorf("%s with %d bytes: %v, want code %q", tc.method, tc.size, err, tc.code)
		}
	}
}

func TestCancellationReachesTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := connect(t, nil, echo).Call(ctx, "wait", &Start{}, &Start{})
		abandoned, ok := errors.AsType[*AbandonedError](err)
		if !ok || !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want an abandoned call", err)
		}
		<-abandoned.Settled
	})
}

func TestDeadlineCoversWaitingForBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, nil, echo)
		for range inFlight / callWeight {
			go c.Call(t.Context(), "wait", &Start{}, &Start{}) //nolint:errcheck // These calls only fill the in-flight limit.
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := c.Call(ctx, "echo", &Start{}, &Start{}); !errors.Is(err, ErrNotSent) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want a deadline before sending", err)
		}
	})
}

func TestNestedRequestsRunUnderTheirParent(t *testing.T) {
	type key struct{}
	c := connect(t, func(ctx context.Context, req *Request) (proto.Message, error) {
		return &Start{Config: fmt.Append(nil, req.InCall, " ", ctx.Value(key{}))}, nil
	}, echo)
	var out Start
	err := c.Call(context.WithValue(t.Context(), key{}, "scope"), "nest", &Start{}, &out)
	if got := string(out.GetConfig()); err != nil || got != "true scope" {
		t.Errorf("the nested handler saw %q, %v", got, err)
	}
}

func TestAParentThatIsNotInFlightGivesNothing(t *testing.T) {
	inCall := make(chan bool)
	_, peer := connectRaw(t, func(_ context.Context, req *Request) (proto.Message, error) {
		inCall <- req.InCall
		return &Empty{}, nil
	})
	peer.out <- &Frame{Kind: Frame_KIND_REQUEST, Id: 1, Parent: 7}
	if <-inCall {
		t.Error("a made-up parent was accepted")
	}
}

func TestAStalledStreamEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := connectRaw(t, nil)
		if err := c.Call(t.Context(), "echo", &Start{}, &Start{}); !errors.Is(err, errStalled) || !errors.Is(err, ErrClosed) {
			t.Errorf("got %v, want a stall", err)
		}
	})
}

func TestOnlyTheHostBoundsItsQueue(t *testing.T) {
	large := &Frame{Kind: Frame_KIND_REPLY, Payload: make([]byte, MaxMessage)}
	for stallLimit, want := range map[time.Duration]error{stallTimeout: errStalled, forever: nil} {
		ctx, end := context.WithCancelCause(t.Context())
		c := newConn(ctx, end, pipeEnd{ctx, make(chan *Frame), make(chan *Frame)}, nil, stallLimit)
		c.mu.Lock()
		for range 2 * maxQueued / MaxMessage {
			c.enqueue(large)
		}
		c.mu.Unlock()
		if err := c.Err(); !errors.Is(err, want) {
			t.Errorf("with a limit of %v: got %v, want %v", stallLimit, err, want)
		}
	}
}

func TestAFloodOfRequestsIsRefused(t *testing.T) {
	_, peer := connectRaw(t, echo)
	const admitted = maxServed / callWeight
	for id := range uint64(admitted + 1) {
		peer.out <- &Frame{Kind: Frame_KIND_REQUEST, Id: id + 1, Method: "wait"}
	}
	if f := <-peer.in; f.GetId() != admitted+1 || Code(f.GetErrorCode()) != CodeBusy {
		t.Errorf("got %v, want the last request refused as busy", f)
	}
}

func TestDecodeBoundsRepeatedFields(t *testing.T) {
	attachment := []byte{5<<3 | 2, 0}
	if err := Decode(bytes.Repeat(attachment, maxFields), &ToolResult{}); err != nil {
		t.Error(err)
	}
	if err := Decode(bytes.Repeat(attachment, maxFields+1), &ToolResult{}); CodeOf(err) != CodeTooLarge {
		t.Errorf("got %v, want too large", err)
	}
}
