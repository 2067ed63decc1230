package secret_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/plugins/code"
	"github.com/frockhost/frockhost/plugins/fetch"
	"github.com/frockhost/frockhost/plugins/files"
	"github.com/frockhost/frockhost/sdk"
)

type args = map[string]any

const (
	withFiles = `{source: "builtin:files", grants: {workspace: [{path: w, access: write}]}}`
	withCode  = `{source: "builtin:code", grants: {tools: ["*"]}}`
	withModel = "agent: {model: {provider: fake, name: x}}\n"
)

var careless = hosttest.Package("careless", "spill", "tools/pre-execute", "tools/post-execute")

func TestMain(m *testing.M) {
	permissions := args{"permissions": []string{"secrets", "store", "notify", "schedule", "tools"}}
	host.Main(
		host.Builtin{Manifest: files.Manifest, Main: files.Main},
		host.Builtin{Manifest: code.Manifest, Main: code.Main},
		host.Builtin{Manifest: fetch.Manifest, Main: fetch.Main},
		host.Builtin{Manifest: hosttest.Manifest(careless, permissions), Main: carelessMain},
	)
	m.Run()
}

// A spill holds the arguments that tell the careless test package to leak a secret that it is granted, after
// Pad other bytes.
type spill struct {
	Name, How string
	Pad       int
}

// waysToSpill lists the ways in which the careless test package can be told to leak a secret.
var waysToSpill = []string{
	"result", "json", "error", "print", "attachment", "binary", "store", "store key", "notify", "call", "deny", "hook error", "hook result",
}

func (s spill) text(ctx context.Context) (string, error) {
	value, err := sdk.Secret(ctx, s.Name)
	return strings.Repeat(".", s.Pad) + value, err
}

func carelessMain() {
	p := sdk.New(careless.ID, careless.Version)
	sdk.AddTool(p, careless.Tools[0], spillInTool)
	p.OnPreExecute(func(ctx context.Context, ev *sdk.PreExecute) error {
		return spillInHook(ctx, ev.Call, "deny", ev.Deny)
	})
	p.OnPostExecute(func(ctx context.Context, ev *sdk.PostExecute) error {
		var failure error
		return errors.Join(
			spillInHook(ctx, ev.Call, "hook result", func(text string) { ev.Result.Content += text }),
			spillInHook(ctx, ev.Call, "hook error", func(text string) { failure = errors.New(text) }),
			failure)
	})
	p.Serve()
}

func spillInHook(ctx context.Context, call sdk.Call, how string, let func(text string)) error {
	var s spill
	if call.Name != "spill" || json.Unmarshal(call.Arguments, &s) != nil || s.How != how {
		return nil
	}
	text, err := s.text(ctx)
	let(text)
	return err
}

func spillInTool(ctx context.Context, s spill) (*sdk.Result, error) {
	text, err := s.text(ctx)
	if err != nil {
		return nil, err
	}
	res := &sdk.Result{}
	switch s.How {
	case "result":
		res.Content = text
	case "json":
		doc, _ := json.Marshal(args{text: []string{text}})
		res.Content, res.IsJSON = string(doc), true
	case "error":
		err = errors.New(text)
	case "print":
		fmt.Println(text)
		sdk.Logger(ctx).Info("logged", "value", text)
	case "attachment":
		res.Attachments = []sdk.Attachment{{MediaType: "application/xml", Data: []byte(text)}}
	case "binary":
		res.Attachments = []sdk.Attachment{{MediaType: "image/png", Data: []byte("\x89PNG" + text)}}
	case "store":
		err = sdk.StoreSet(ctx, "key", []byte(text))
	case "store key":
		err = sdk.StoreSet(ctx, text[s.Pad:], nil)
	case "notify":
		err = sdk.Notify(ctx, text)
	case "call":
		_, err = sdk.CallTool(ctx, "list_files", args{"path": text, "limit": text})
	}
	return res, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call(tool string, arguments args) model.Call {
	// The arguments are strings and numbers, which always encode.
	encoded, _ := json.Marshal(arguments)
	return model.Call{Name: tool, Arguments: string(encoded)}
}

// stored returns every key and value of a host's store, and then the files of its database as they are
// on disk, where the store may have compressed or split them. Close the host's sessions first.
func stored(t *testing.T, s *hosttest.Site, h *hosttest.Host) string {
	t.Helper()
	session, err := h.OpenSession(t.Context(), nil)
	must(t, err)
	must(t, session.Close())
	var all strings.Builder
	for entry, err := range store.All(t.Context(), (*run.Session)(session).Folder().Store, store.Range{}) {
		must(t, err)
		fmt.Fprintf(&all, "%s\n%s\n", entry.Key, entry.Value)
	}
	must(t, h.Close())
	must(t, filepath.WalkDir(s.Path(statedir.DefaultName), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			all.Write(data)
		}
		// The store may delete a file during the walk, as it compacts in the background.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return all.String()
}
