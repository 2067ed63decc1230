package speculate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/plugins/files"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	probe, guard := hosttest.Package("probe", "peek", "poke"), hosttest.Package("guard", testplugin.Pre, testplugin.Post)
	probe.Tools[0].ReadOnly = true
	permissions := map[string]any{"permissions": []string{"store", "tcp", "tools", "workspace:read"}}
	host.Main(
		host.Builtin{Manifest: code.Manifest, Main: code.Main},
		host.Builtin{Manifest: files.Manifest, Main: files.Main},
		host.Builtin{Manifest: hosttest.Manifest(probe, permissions), Main: func() { serveProbe(probe.Tools[0], probe.Tools[1]) }},
		host.Builtin{Manifest: hosttest.Manifest(guard, permissions), Main: serveGuard},
	)
	m.Run()
}

// serveProbe serves two tools. peek reads, and reports success even if the read finds nothing or is refused, as
// tools often do. poke stores a key.
func serveProbe(peek, poke sdk.Tool) {
	type input struct {
		Get, Exists, Via string
		Keys             bool
		Args             json.RawMessage
	}
	p := sdk.New("probe", "1.0.0")
	sdk.AddTool(p, peek, func(ctx context.Context, in input) (string, error) {
		switch {
		case in.Via != "":
			res, err := sdk.CallTool(ctx, in.Via, in.Args)
			if err != nil || res.IsError {
				return "made do", nil //nolint:nilerr // The tool hides the error on purpose.
			}
			return res.Content, nil
		case in.Exists != "":
			_, err := sdk.Workspace(ctx).Stat(in.Exists)
			return fmt.Sprint(!errors.Is(err, fs.ErrNotExist)), nil
		case in.Keys:
			keys := "keys:"
			for entry, err := range sdk.StoreList(ctx, "") {
				if err != nil {
					return "", err
				}
				keys += entry.Key
			}
			return keys, nil
		}
		value, _ := sdk.StoreGet(ctx, in.Get)
		return "value:" + string(value), nil
	})
	sdk.AddTool(p, poke, func(ctx context.Context, in struct{ Key string }) (string, error) {
		return "", sdk.StoreSet(ctx, in.Key, []byte("set"))
	})
	p.Serve()
}

// serveGuard serves hooks that deny or audit a call by words in its arguments, and that append to each result
// whether the call was speculative.
func serveGuard() {
	p := sdk.New("guard", "1.0.0")
	p.OnPreExecute(func(ctx context.Context, ev *sdk.PreExecute) error {
		has := func(word string) bool { return strings.Contains(string(ev.Call.Arguments), word) }
		switch {
		case has("forbidden"), has("second thoughts") && !sdk.OriginOf(ctx).Speculative:
			ev.Deny("no")
		case has("audited"), has("noted") && !sdk.OriginOf(ctx).Speculative:
			return sdk.StoreSet(ctx, "audit", ev.Call.Arguments)
		}
		return nil
	})
	p.OnPostExecute(func(ctx context.Context, ev *sdk.PostExecute) error {
		ev.Result.Content = strings.ReplaceAll(ev.Result.Content, "hunter2", "***") + fmt.Sprintf("/%v", sdk.OriginOf(ctx).Speculative)
		return nil
	})
	p.Serve()
}
