//go:build linux && (amd64 || arm64)

package process

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/frockhost/frockhost/internal/sandbox"
)

// failToStart starts a plugin that must fail to start and leave nothing behind, and returns the error.
func failToStart(ctx context.Context, t *testing.T, spec Spec) (*StartError, string) {
	t.Helper()
	ownTemp(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	p, err := Start(ctx, spec)
	if err == nil {
		p.Close()
		t.Fatal("it started")
	}
	e, ok := errors.AsType[*StartError](err)
	if !ok {
		t.Fatalf("got a %T: %v", err, err)
	}
	return e, e.Message + "\n" + strings.Join(e.Diagnostics, "\n")
}

func TestStartFailures(t *testing.T) {
	for _, tc := range []struct {
		name string
		args []string
		want []string
	}{
		{"exits at once", []string{"exit"}, []string{"no handshake", "exit status 3", "output: usage: not a plugin", "words", "calls Serve"}},
		{"another version", []string{"say", "1|99|unix|socket|grpc"}, []string{"handshake failed", "version: 99", "SDK"}},
		{"no socket", []string{"say", "1|1|unix|socket|grpc"}, []string{"handshake failed", "no such file"}},
		{"unasked certificate", []string{"certificate"}, []string{"handshake failed"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, report := failToStart(t.Context(), t, newSpec(t, tc.args...))
			wantText(t, report, tc.want...)
			if strings.Contains(report, "\x1b") {
				t.Errorf("a control character got through: %q", report)
			}
		})
	}
}

// cancelOnLog is a logger that cancels a context once the plugin has printed anything.
type cancelOnLog struct {
	hclog.Logger
	cancel func()
}

func (l cancelOnLog) Log(hclog.Level, string, ...any) { l.cancel() }

func TestContextEndsAStartThatHangs(t *testing.T) {
	// The test plugin hangs before its handshake in the mode "silent", and after its handshake in the mode "mute".
	for _, mode := range []string{"silent", "mute"} {
		t.Run(mode, func(t *testing.T) {
			cause := errors.New("no answer in time")
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			spec := newSpec(t, mode)
			spec.Logger = cancelOnLog{hclog.NewNullLogger(), func() { cancel(cause) }}
			e, report := failToStart(ctx, t, spec)
			wantText(t, report, "did not complete the handshake: no answer in time")
			if !errors.Is(e, cause) {
				t.Errorf("the error does not wrap the context's: %v", e)
			}
		})
	}
}

func TestOnlyTheContextLimitsTheStart(t *testing.T) {
	p := &Process{folder: new(Folder), output: newOutput(nil)}
	if got := p.clientConfig(new(pluginRunner)).StartTimeout; got < 24*time.Hour {
		t.Errorf("go-plugin would give up after %v", got)
	}
}

func TestProgramThatIsNotExecutable(t *testing.T) {
	spec := newSpec(t)
	source, err := os.Open("testdata/plugin/main.go")
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	spec.Program = source
	_, report := failToStart(t.Context(), t, spec)
	wantText(t, report, "not an executable for linux/")
}

func TestUnusableTempDir(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err := Start(t.Context(), newSpec(t))
	e, ok := errors.AsType[*StartError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	wantText(t, e.Message+strings.Join(e.Diagnostics, ""), "missing", "Set TMPDIR")
}

func TestPrintsBeforeTheHandshake(t *testing.T) {
	var log logBuffer
	spec := newSpec(t, "chatty")
	spec.Logger = log.logger()
	p := start(t, spec)
	mustCall(t, p, "echo", "")
	p.Close()
	wantText(t, log.String(), "a banner")
	if strings.Contains(log.String(), "|grpc") {
		t.Error("the handshake was logged as output")
	}
}

func TestHostDialsOnlyThePluginsSocket(t *testing.T) {
	// The path of t.TempDir is too long for a socket address.
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	unix, tcp := listen(t, "unix", filepath.Join(dir, "s")), listen(t, "tcp", "127.0.0.1:0")
	path := unix.Addr().String()

	for name, args := range map[string][]string{
		"tcp":      {"say", "1|1|tcp|" + tcp.Addr().String() + "|grpc"},
		"absolute": {"say", "1|1|unix|" + path + "|grpc"},
		"relative": {"say", "1|1|unix|" + strings.Repeat("../", 20) + path + "|grpc"},
		"link":     {"link", path},
	} {
		t.Run(name, func(t *testing.T) {
			spec := newSpec(t, args...)
			// The sandbox is off, since a confined plugin could not even make the link.
			spec.Sandbox = sandbox.Off
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_, report := failToStart(ctx, t, spec)
			wantText(t, report, "cannot connect to")
		})
	}

	// Connections are accepted in order, so if the test's own connection is the first, the host made none.
	for _, l := range []net.Listener{unix, tcp} {
		ours, err := net.Dial(l.Addr().Network(), l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = ours.Write([]byte("ours"))
		ours.Close()
		first, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(first); string(got) != "ours" {
			t.Errorf("the host connected to %s", l.Addr())
		}
		first.Close()
	}
}

func listen(t *testing.T, network, address string) net.Listener {
	t.Helper()
	l, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func TestBrokerIsOff(t *testing.T) {
	cc := start(t, newSpec(t)).link.grpc.Load()
	desc := &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
	if _, err := cc.NewStream(t.Context(), desc, "/plugin.GRPCBroker/StartStream"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("opening the broker's stream: %v", err)
	}
}
