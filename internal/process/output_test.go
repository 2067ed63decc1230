//go:build linux && (amd64 || arm64)

package process

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
)

func TestPrintsAfterTheHandshakeAreLogged(t *testing.T) {
	var log logBuffer
	spec := newSpec(t)
	spec.Logger = log.logger()
	p := start(t, spec)
	mustCall(t, p, "print", "hello")
	mustCall(t, p, "print", `{"@level":"warn","@message":"careful","@module":"host","count":3}`)
	eventually(t, "both are logged", func() bool { return strings.Count(log.String(), "\n") == 2 })
	wantText(t, log.String(), "[INFO]  hello\n", "[WARN]  careful: count=3\n")
}

func TestAPluginOnGoPluginsOwnServer(t *testing.T) {
	var log logBuffer
	spec := newSpec(t, "stock")
	spec.Logger = log.logger()
	if got := mustCall(t, start(t, spec), "echo", "hello"); got != "hello" {
		t.Errorf("got %q", got)
	}
	eventually(t, "what it prints is logged", func() bool { return strings.Contains(log.String(), "stock output") })
}

func TestFloodNeitherBlocksNorFillsTheLog(t *testing.T) {
	var log logBuffer
	spec := newSpec(t)
	spec.Logger = log.logger()
	p := start(t, spec)
	// The log's rate limit is made not to refill, so that the number of logged lines does not depend on the
	// machine's speed.
	p.output.limiter.SetLimit(rate.Every(patience))
	mustCall(t, p, "flood", "20000")
	p.Close()

	if got := strings.Count(log.String(), "\n"); got != lineBurst+1 {
		t.Errorf("%d lines were logged", got)
	}
	wantText(t, log.String(), "some output is not logged: lines=19801")
	if tail := p.Tail(); len(tail) != headLines+1+tailLines || !slices.Contains(tail, "line 19999") {
		t.Errorf("Tail = %q", tail)
	}
}

func TestTailKeepsTheLineThatExplainsACrash(t *testing.T) {
	o := newOutput(hclog.NewNullLogger())
	_, _ = o.stream(nil).Write([]byte("panic: out of memory\r\n" + strings.Repeat("\tframe\n", 100)))
	if tail := o.tail(); tail[0] != "panic: out of memory" || tail[1] != "    frame" {
		t.Errorf("tail = %q", tail)
	}
	if _, outOfMemory := o.crash(); outOfMemory {
		t.Error("a panic's text was taken for the runtime's")
	}
}

func TestTailKeepsTheHeadAndTheFirstLineOfALongError(t *testing.T) {
	o := newOutput(hclog.NewNullLogger())
	_, _ = o.stream(nil).Write([]byte("starting\n" + strings.Repeat("noise\n", 9) + "Error: no bindings file\n" + strings.Repeat("at frame\n", 30)))
	want := slices.Concat([]string{"starting"}, slices.Repeat([]string{"noise"}, 4),
		[]string{"Error: no bindings file", "[lines left out: 15]"}, slices.Repeat([]string{"at frame"}, 20))
	if tail := o.tail(); !slices.Equal(tail, want) {
		t.Errorf("tail = %q", tail)
	}
}

// The handshake must be found whatever output precedes it and however the bytes are split, and the output that
// is kept must be bounded and printable.
func FuzzOutput(f *testing.F) {
	f.Add("plain\n", 1)
	f.Add("no newline 7", 3)
	f.Add("\x1b[2J\xff\r\n", 100)
	f.Add(`{"@message":"a\nb","@level":"off","\u001b":{"k":1}}`+"\n", 7)
	f.Add(strings.Repeat("x", maxPending-5), 5000)
	f.Fuzz(func(t *testing.T, noise string, size int) {
		const handshake = "1|1|unix|./plugin1|grpc"
		var log logBuffer
		o := newOutput(log.logger())
		w := o.stream(o.takeHandshake)
		for piece := range slices.Chunk([]byte(noise+handshake+"|\r\n"), max(size, 1)) {
			_, _ = w.Write(piece)
			if len(w.pending) > maxPending {
				t.Fatalf("%d bytes are held back", len(w.pending))
			}
		}
		if got := o.handshakeLine(); got != handshake && !strings.Contains(noise, "|") {
			t.Errorf("handshake = %q", got)
		}
		shown := strings.Join(o.tail(), "") + strings.ReplaceAll(log.String(), "\n", "")
		if strings.ContainsFunc(shown, unicode.IsControl) {
			t.Errorf("a control character got through: %q", shown)
		}
	})
}

func TestAFloodIsComplainedOfNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		o := newOutput(log.logger())
		for range 25 {
			_, _ = o.stream(nil).Write([]byte(strings.Repeat("noise\n", 2*lineBurst)))
			time.Sleep(time.Second)
		}
		if got := strings.Count(log.String(), "prints too fast"); got != 3 {
			t.Errorf("%d complaints in 25 s, want one every 10 s", got)
		}
	})
}
