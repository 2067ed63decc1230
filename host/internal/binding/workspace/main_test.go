package workspace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/plugins/files"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	spec := hosttest.Package("probe", "probe", "peek")
	spec.Tools[1].ReadOnly = true
	probeMain := func() {
		p := sdk.New(spec.ID, spec.Version)
		sdk.AddTool(p, spec.Tools[0], probe)
		sdk.AddTool(p, spec.Tools[1], probe)
		p.Serve()
	}
	host.Main(
		host.Builtin{Manifest: files.Manifest, Main: files.Main},
		host.Builtin{Manifest: hosttest.Manifest(spec, map[string]any{"permissions": []string{"workspace:read", "workspace:write"}}), Main: probeMain},
	)
	os.Exit(m.Run())
}

// An op is one workspace operation that the probe plugin makes through the SDK.
type op struct {
	Do, Path string
	If       sdk.FileDigest
}

// probe is a tool that does one workspace operation. It answers with what was read, with "ok", or with the kind
// of error.
func probe(ctx context.Context, in op) (string, error) {
	w, data, err := sdk.Workspace(ctx), []byte("ok"), error(nil)
	switch in.Do {
	case "read":
		data, err = w.ReadFile(in.Path)
	case "heads":
		data = readHeads(ctx, in.Path)
	case "time left":
		left, _ := sdk.TimeLeft(ctx)
		data = []byte(left.Round(5 * time.Minute).String())
	case "stat":
		_, err = w.Stat(in.Path)
	case "list":
		data = nil
		var entries []fs.DirEntry
		entries, err = w.ReadDir(in.Path)
		for _, entry := range entries {
			data = fmt.Appendf(data, "%s;", entry.Name())
		}
	case "write":
		err = w.WriteFileIf(in.Path, []byte("new"), in.If)
	case "write mask":
		err = w.WriteFile(in.Path, []byte("key: [secret:k]"))
	case "remove":
		err = w.RemoveIf(in.Path, in.If)
	case "fstest":
		err = fstest.TestFS(w, in.Path)
	case "large":
		large := bytes.Repeat([]byte("0123456789"), 2<<20)
		err = w.WriteFile(in.Path, large)
		if err == nil {
			data, err = w.ReadFile(in.Path)
			data = fmt.Append(nil, bytes.Equal(data, large))
		}
	}
	for sort, target := range map[string]error{"denied": sdk.ErrDenied, "missing": fs.ErrNotExist, "conflict": sdk.ErrConflict, "unavailable": sdk.ErrUnavailable} {
		if errors.Is(err, target) {
			return sort, nil
		}
	}
	return string(data), err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site returns a test project that grants roots to the probe plugin. Each of the named files holds its own
// name.
func site(t *testing.T, roots string, names ...string) *hosttest.Site {
	s := hosttest.New(t, "packages: [{source: 'builtin:probe', grants: {workspace: ["+roots+"]}}]")
	for _, name := range names {
		s.Write(name, []byte(name))
	}
	return s
}

// expect has the probe do the operation do on each of paths, and checks that each answer is want.
func expect(t *testing.T, run *hosttest.Run, do, want string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if got := run.Call("probe", op{Do: do, Path: path}).Content; got != want {
			t.Errorf("%s %s: got %q, want %q", do, path, got, want)
		}
	}
}
