package inflight_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frockhost/frockhost/host/internal/inflight"
	"github.com/frockhost/frockhost/internal/lifetime"
	"github.com/frockhost/frockhost/sdk"
)

const large = 15 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An attempt is a call that asks for memory on a goroutine of its own.
type attempt struct {
	done   chan struct{}
	ticket *inflight.Ticket
	err    error
}

// try asks for memory on a new goroutine, and returns once the call has been admitted or is waiting.
func try(ctx context.Context, c *inflight.Client, weight int64) *attempt {
	a := &attempt{done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.ticket, a.err = c.Admit(ctx, weight)
	}()
	synctest.Wait()
	return a
}

func (a *attempt) admitted() bool {
	synctest.Wait()
	select {
	case <-a.done:
		return a.err == nil
	default:
		return false
	}
}

func wantAdmitted(t *testing.T, want string, attempts ...*attempt) {
	t.Helper()
	var got strings.Builder
	for _, a := range attempts {
		got.WriteString(map[bool]string{true: "y", false: "n"}[a.admitted()])
	}
	if got.String() != want {
		t.Errorf("admitted: got %s, want %s", &got, want)
	}
}

func TestLargeCallsWaitInOrderAndSmallerOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := inflight.NewPool(t.TempDir()).SoleClient(), t.Context()
		first, second, third, fourth := try(ctx, c, large), try(ctx, c, large), try(ctx, c, large), try(ctx, c, 2<<20)
		wantAdmitted(t, "yynnyy", first, second, third, fourth, try(ctx, c, 1<<20), try(ctx, c, 10))
		second.ticket.Release()
		wantAdmitted(t, "yy", third, fourth)
	})
}

func TestOneClientLeavesRoomForAnother(t *testing.T) {
	for _, weight := range []int64{1, 64 << 10, 1 << 20, large} {
		synctest.Test(t, func(t *testing.T) {
			pool := inflight.NewPool(t.TempDir())
			for greedy := pool.NewClient(); try(t.Context(), greedy, weight).admitted(); {
			}
			wantAdmitted(t, "y", try(t.Context(), pool.NewClient(), weight))
		})
	}
}

func TestACancelledCallGivesBackWhatItHad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := inflight.NewPool(t.TempDir())
		first, _ := try(t.Context(), pool.NewClient(), large), try(t.Context(), pool.NewClient(), large)
		ctx, cancel := context.WithCancelCause(t.Context())
		c := pool.NewClient()
		cancelled, next := try(ctx, c, large), try(t.Context(), c, large)
		cancel(os.ErrClosed)
		<-cancelled.done
		if !errors.Is(cancelled.err, os.ErrClosed) {
			t.Errorf("got %v, want the cause of the cancellation", cancelled.err)
		}
		first.ticket.Release()
		wantAdmitted(t, "y", next)
	})
}

func TestTheQueueIsBoundedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := inflight.NewPool(t.TempDir()).SoleClient()
		for range 2 + inflight.MaxWaiting {
			try(t.Context(), c, large)
		}
		if _, err := c.Admit(t.Context(), large); err == nil || !strings.Contains(err.Error(), "already waiting") {
			t.Errorf("got %v, want a refusal", err)
		}
		wantAdmitted(t, "y", try(t.Context(), c, 10))
	})
}

func TestValuesWeighMoreThanTheirText(t *testing.T) {
	zeros := strings.Repeat("0,", 100_000)
	if got := inflight.Weigh([]byte(`[` + zeros + `0]`)); got <= inflight.Large {
		t.Errorf("100,000 numbers weigh only %d", got)
	}
	if got := inflight.Weigh([]byte(`"` + zeros + `"`)); got != 200_002 {
		t.Errorf("a string of 200,002 bytes weighs %d", got)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // ChaCha8's Read never fails.
	return data
}

// exhaust uses up all but spare bytes of the memory that a pool has for its spools.
func exhaust(t *testing.T, pool *inflight.Pool, spare int) {
	s := pool.NewSpool()
	t.Cleanup(s.Close)
	_, err := s.Write(make([]byte, 17<<20-spare))
	must(t, err)
}

func TestAResultWaitsOutOfMemoryAndOutsideDeadlines(t *testing.T) {
	for name, tt := range map[string]struct {
		dir      string
		setAside bool
	}{"on the disk": {t.TempDir(), true}, "in place, if the disk fails": {filepath.Join(t.TempDir(), "absent"), false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := inflight.NewPool(tt.dir)
				exhaust(t, pool, 0)
				ticket := try(t.Context(), pool.SoleClient(), 1).ticket
				// JSON's escapes multiply the size of this 6 MiB result, so that it reserves all the memory for
				// large results.
				first, err := ticket.AwaitRoom(t.Context(), &sdk.Result{Content: strings.Repeat("\x00<", 3<<20)})
				must(t, err)

				result := func() *sdk.Result {
					return &sdk.Result{Content: strings.Repeat("é", 1<<20), IsError: true, Attachments: []sdk.Attachment{
						{MediaType: "image/png", Data: noise(1, 70_001)}, {MediaType: "a/b", Data: []byte{}}, {MediaType: "c/d", Data: noise(2, 3)},
					}}
				}
				res, waited := result(), make(chan error, 1)
				ctx, stop := lifetime.WithDeadline(t.Context(), time.Second)
				defer stop()
				go func() {
					_, err := ticket.AwaitRoom(ctx, res)
					waited <- err
				}()
				time.Sleep(time.Hour)
				synctest.Wait()
				if gone := res.Content == "" && res.Attachments[0].Data == nil; gone != tt.setAside || len(waited) > 0 {
					t.Errorf("set aside: %v; done waiting: %v", gone, len(waited) > 0)
				}
				first.Release()
				must(t, errors.Join(<-waited, ctx.Err()))
				if !reflect.DeepEqual(res, result()) {
					t.Error("the result has changed")
				}
			})
		})
	}
}

func TestASpoolGivesBackWhatItWasGiven(t *testing.T) {
	dir := t.TempDir()
	pool := inflight.NewPool(dir)
	exhaust(t, pool, 64<<10)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range byte(50) {
		want, s := noise(i, random.IntN(200<<10)), pool.NewSpool()
		for rest := want; len(rest) > 0; {
			n, err := s.Write(rest[:1+random.IntN(len(rest))])
			must(t, err)
			rest = rest[n:]
		}
		if got, err := s.Bytes(); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %d other bytes for %d: %v", len(got), len(want), err)
		}
		s.Close()
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the folder holds %v: %v", left, err)
	}
}

func TestALoneMessageNeedsNoDisk(t *testing.T) {
	pool := inflight.NewPool(filepath.Join(t.TempDir(), "absent"))
	for range 2 {
		first, second := pool.NewSpool(), pool.NewSpool()
		_, err := first.Write(make([]byte, 16<<20))
		must(t, err)
		if _, err := second.Write(make([]byte, 2<<20)); !errors.Is(err, inflight.ErrNoSpace) {
			t.Errorf("the second message got %v", err)
		}
		first.Close()
		second.Close()
	}
}

func TestTheFileOfASpoolIsUnreadable(t *testing.T) {
	descriptors := fmt.Sprintf("/proc/%d/fd/*", os.Getpid())
	if open, _ := filepath.Glob(descriptors); len(open) == 0 {
		t.Skip("only /proc shows a file that has no name")
	}
	dir := t.TempDir()
	pool := inflight.NewPool(dir)
	exhaust(t, pool, 0)
	s := pool.NewSpool()
	defer s.Close()
	_, err := s.Write(bytes.Repeat([]byte("hunter2 "), 1000))
	must(t, err)

	var stored []byte
	open, _ := filepath.Glob(descriptors)
	for _, descriptor := range open {
		if name, _ := os.Readlink(descriptor); strings.HasPrefix(name, dir) && strings.HasSuffix(name, "(deleted)") {
			stored, err = os.ReadFile(descriptor)
			must(t, err)
		}
	}
	if len(stored) != 8000 || bytes.Contains(stored, []byte("hunter2")) {
		t.Errorf("the file holds %d bytes: %.40q", len(stored), stored)
	}
}
