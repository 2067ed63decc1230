package http_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/plugins/fetch"
	"github.com/frockhost/frockhost/sdk"
)

func TestMain(m *testing.M) {
	host.Main(
		host.Builtin{Manifest: fetch.Manifest, Main: fetch.Main},
		host.Builtin{Manifest: hosttest.Manifest(hosttest.Package("careless", "spill"), map[string]any{"permissions": []string{"secrets"}}), Main: careless},
	)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		_, _ = os.Unsetenv(name), os.Unsetenv(strings.ToLower(name))
	}
	m.Run()
}

// careless is a plugin that is granted a secret, and leaks it in whichever way a call asks for.
func careless() {
	p := sdk.New("careless", "1.0.0")
	sdk.AddTool(p, hosttest.Tool("spill"), func(ctx context.Context, in struct{ Name, How string }) (string, error) {
		value, err := sdk.Secret(ctx, in.Name)
		if err != nil {
			return "", err
		}
		fmt.Println("printed", value)
		sdk.Logger(ctx).Info("logged", "value", value)
		switch in.How {
		case "error":
			return "", fmt.Errorf("failed with %s", value)
		case "crash":
			go panic("crashed with " + value)
			select {}
		}
		return fmt.Sprint(len(value), " ", value), nil
	})
	p.Serve()
}

func TestTheCanaryReachesOnlyItsServer(t *testing.T) {
	w := newWorld(t)
	t.Setenv("FROCK_TEST_TOKEN", canary)
	s := hosttest.New(t, fmt.Sprintf(`
packages:
  - source: builtin:fetch
    limits: {memory: 4GiB}
    grants: {http: [{host: %q, methods: [GET, POST], %s}]}
  - source: builtin:careless
    limits: {memory: 4GiB}
    grants: {secrets: [token]}
secrets: {token: {env: FROCK_TEST_TOKEN}, unasked: {env: FROCK_TEST_TOKEN}}`, w.plain.Listener.Addr(), withToken))
	h := s.Start()
	run := h.Run(nil)
	clean := func(where string, data []byte) {
		t.Helper()
		if bytes.Contains(data, []byte(canary)) {
			t.Errorf("the canary is in %s", where)
		}
	}
	call := func(tool string, args map[string]string) hosttest.Result {
		t.Helper()
		res := run.Call(tool, args)
		clean("a result", []byte(res.Content))
		return res
	}
	type args = map[string]string

	call("fetch_get", args{"url": w.plain.URL + "/gzip"}).Is("auth=Bearer [secret:token]")
	if got := w.last().Header.Get("Authorization"); got != "Bearer "+canary {
		t.Errorf("the server got %q", got)
	}
	hosttest.Contains(t, call("fetch_request", args{"url": w.plain.URL, "method": "post", "body": "!"}).OK(), "X-Echo: auth=Bearer [secret:token]", "[secret:token]!")
	call("fetch_request", args{"url": w.plain.URL, "method": "DELETE"}).Fails(sdk.KindRecoverable, "not granted")
	call("fetch_get", args{"url": w.plain.URL + "/redirect?to=" + w.safe.URL}).Fails(sdk.KindRecoverable, "not in the http grant")

	call("spill", args{"Name": "unasked"}).Fails(sdk.KindRecoverable, "not in the secrets grant")
	call("spill", args{"Name": "token"}).Is(fmt.Sprint(len(canary), " [secret:token]"))
	call("spill", args{"Name": "token", "How": "error"}).Fails(sdk.KindRecoverable, "failed with [secret:token]")
	for _, list := range childListings() {
		// The read fails if the process has ended, and then there is nothing to check.
		data, _ := os.ReadFile(list)
		clean(list, data)
	}
	call("spill", args{"Name": "token", "How": "crash"}).Fails(sdk.KindOutcomeUnknown, "crashed with [secret:token]")

	failures, _ := json.Marshal(s.Failures())
	clean("the stored failures", failures)
	if err := run.Close(); err != nil {
		t.Fatal(err)
	}
	hosttest.Contains(t, s.Log(), "printed [secret:token]", "logged", "panic: crashed with [secret:token]")
	clean("the log", []byte(s.Log()))
	journaled := false
	err := filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		clean(path, data)
		journaled = journaled || bytes.Contains(data, []byte("failed with [secret:token]"))
		return err
	})
	if err != nil || !journaled {
		t.Errorf("the search must be able to read the journal: found %v, error %v", journaled, err)
	}
}

// childListings returns the files in Linux's /proc from which ps would show this process's children.
func childListings() (files []string) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		// The read fails if the thread has ended, and then it has no children to list.
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			files = append(files, "/proc/"+pid+"/cmdline", "/proc/"+pid+"/environ")
		}
	}
	return files
}
