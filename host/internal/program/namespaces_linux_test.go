package program

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The test runs itself again in a new user namespace, where it can lower the limit on further namespaces
// without changing the machine's.
func TestWithoutUserNamespaces(t *testing.T) {
	const inner = "PROGRAM_TEST_INNER"
	if os.Getenv(inner) == "" {
		skipUnlessConfined(t)
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run", "^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inner+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		} else if strings.Contains(string(out), "--- SKIP") {
			t.Skipf("%s", out)
		}
		return
	}
	if ids := strings.Fields(string(must(os.ReadFile("/proc/self/uid_map")))); len(ids) != 3 || ids[2] != "1" {
		t.Fatal("this is not the test's own namespace")
	}
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0o644); err != nil {
		t.Skip(err)
	}
	for grants, want := range map[string]string{
		"workspace: [{path: ., access: write}]":                     "pkg: the workspace grant needs user namespaces to protect",
		"workspace: [{path: sub, exclude: [a]}]":                    "sub/a",
		"workspace: [{path: sub}], http: [{host: \"127.0.0.1:1\"}]": "pkg: the http or tcp grant needs user namespaces",
	} {
		s := specIn(t, grants, "sub/a")
		s.Argv = []string{"sh"}
		if got := fmt.Sprint(Check(s)); !strings.Contains(got, want) || !strings.Contains(got, "sysctl") {
			t.Errorf("%s: got %s, want %q and a remedy", grants, got, want)
		}
	}
	equal(t, access(t, specIn(t, "workspace: [{path: sub}]", "a", "sub/a"), "a", "sub/a"), "r:sub/a")

	// A server with no network still starts, and is advised from what its own error says.
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	p, out := reachAll(t, asServer(specIn(t, "")), "GET "+site.URL)
	contains(t, adviceOn(t, p, out), "a connection to localhost:", "To grant that")
}
