package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
)

// TestMain puts the test binary on the PATH as frockhost, and as a browser.
func TestMain(m *testing.M) {
	host.Main(cli.Builtins...)
	testscript.Main(suite{m}, map[string]func(){"frockhost": main, "browser": browser})
}

// scratch is a temporary folder for files that tests share. It lasts as long as the suite.
var scratch string

type suite struct{ *testing.M }

func (s suite) Run() int {
	var err error
	scratch, err = os.MkdirTemp("", "frockhost-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	return s.M.Run()
}

// environment returns all the variables that a command under test inherits. The command gets no API keys and no
// network, but does get the user's warm Go caches.
func environment(t *testing.T) []string {
	t.Helper()
	env, err := sharedEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	return env[:len(env):len(env)]
}

var sharedEnvironment = sync.OnceValues(func() ([]string, error) {
	out, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	var settings map[string]string
	if err := json.Unmarshal(out, &settings); err != nil {
		return nil, err
	}
	env := []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + scratch,
		"AppData=" + scratch,
		"SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"GOPROXY=off",
		"GOTOOLCHAIN=local",
		// With these flags, go test in a new package reuses what frockhost has already compiled.
		"GOFLAGS=-trimpath -buildvcs=false",
		"CGO_ENABLED=0",
		"GORACE=atexit_sleep_ms=0",
	}
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	if !confined() {
		env = append(env, cli.EnvSandbox+"=best-effort")
	}
	// Telemetry is turned off, because in a new home go would start a process that outlives the test.
	quiet := exec.Command("go", "telemetry", "off")
	quiet.Env = env
	return env, quiet.Run()
})

func confined() bool { return host.ProbeSandbox(host.SandboxRequired).Enforced }

// needNamespaces skips a test whose programs cannot be confined here, with FUSE or without.
func needNamespaces(t *testing.T) { t.Helper(); needGuarantee(t, "namespaces") }

// needViews skips a test whose programs need FUSE views of their folders, if this machine has none.
func needViews(t *testing.T) { t.Helper(); needGuarantee(t, "views") }

func needGuarantee(t *testing.T, name string) {
	t.Helper()
	for _, g := range host.ProbeSandbox(host.SandboxRequired).Guarantees {
		if g.Name == name && !g.Enforced {
			t.Skipf("this machine does not enforce %s: %s", g.Name, g.Detail)
		}
	}
}

// realProgram returns the path of frockhost as users build it: without the race detector, and far quicker to start.
func realProgram(t *testing.T) string {
	t.Helper()
	program, err := buildProgram()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

var buildProgram = sync.OnceValues(func() (string, error) {
	program := filepath.Join(scratch, "real", "frockhost")
	return program, goBuild(program, ".")
})

func goBuild(program, source string) error {
	return prepare("go", "build", "-ldflags=-s -w", "-o", program, source)
}

// prepare runs a command that builds something which several tests share.
func prepare(name string, args ...string) (err error) {
	cmd := exec.Command(name, args...)
	cmd.Env, err = sharedEnvironment()
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// buildProbe returns the folder of testdata/probe as an exec package with a full manifest.
var buildProbe = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "probe")
	if err := os.CopyFS(dir, os.DirFS("testdata/probe")); err != nil {
		return "", err
	}
	if err := goBuild(filepath.Join(dir, "probe.exe"), "./testdata/probe"); err != nil {
		return "", err
	}
	return dir, prepare("frockhost", "manifest", dir)
})

func copyProbe(to string) error {
	dir, err := buildProbe()
	if err != nil {
		return err
	}
	return os.CopyFS(to, os.DirFS(dir))
}
