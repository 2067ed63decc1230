package pack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// recipe is the version of the way that Go packages are built. It goes up with
// any change to buildFlags or fixedEnv that can change a program's bytes.
const recipe = 1

var buildFlags = []string{
	"-trimpath",
	"-buildvcs=false",
	"-pgo=off",
	"-tags=grpcnotrace", // gRPC's trace pages link html/template, which makes the linker keep every method of every type.
	// Stripping makes the program smaller, and so quicker to hash at each mount. The usual build id hashes the
	// source text, line endings included, so CRLF and LF checkouts would build different bytes. An empty id
	// would drop the UUID that macOS requires.
	"-ldflags=-s -w -buildid=frockhost",
}

// fixedEnv is the same for every build, so that the user's settings cannot change a program. It has no GOFLAGS,
// so the go command uses a vendor folder if there is one, and never writes go.mod or go.sum.
var fixedEnv = []string{
	"GOENV=off",
	"GOWORK=off",
	"GOTOOLCHAIN=local",
	"GO111MODULE=on",
	"CGO_ENABLED=0",
	"GOFIPS140=off",
	"GOAMD64=v1",
	"GOARM64=v8.0",
	"GOARM=7",
	"GO386=sse2",
}

// userSettings are the Go variables that a build takes from the user. They say where modules and caches are, and
// cannot change a program, because go.sum fixes the content of each module.
var userSettings = []string{
	"GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOAUTH", "GOVCS",
	"GOPATH", "GOMODCACHE", "GOCACHE",
}

// systemEnv is what the go command and git need to run and to fetch modules.
var systemEnv = []string{
	"PATH", "HOME", "TMPDIR", "XDG_CONFIG_HOME", "NETRC", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	"SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_CONFIG_GLOBAL", "GIT_SSL_CAINFO",
	"SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATHEXT", "TEMP", "TMP",
}

// A toolchain is the Go that the user chose, and the environment to run it in.
type toolchain struct {
	program string
	version string // version is a Go version such as go1.26.0.
	tmp     string // tmp is the user's GOTMPDIR.
	env     []string
}

// findToolchain asks the user's go command for its settings. It asks from an
// empty module, so the user's GOTOOLCHAIN can pick a toolchain and no package's
// go.mod can.
func findToolchain(ctx context.Context) (*toolchain, error) {
	program, err := exec.LookPath("go")
	if err != nil {
		return nil, problem("Go is needed to build this package, and there is no go command on the PATH",
			"Install Go from https://go.dev/dl, or add its bin folder to the PATH.")
	}
	dir, err := os.MkdirTemp("", "frockhost-go-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module empty\n"), 0o600); err != nil {
		return nil, err
	}

	args := append([]string{"env", "-json", "GOROOT", "GOVERSION", "GOTMPDIR"}, userSettings...)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "GO111MODULE=on", "GOFLAGS=", "GOEXPERIMENT=", "GOOS=", "GOARCH=")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var settings map[string]string
	if err == nil {
		err = json.Unmarshal(out, &settings)
	}
	if err != nil {
		var stderr []byte
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			stderr = exit.Stderr
		}
		return nil, problem(fmt.Sprintf("%s does not work: go env: %v", program, err), outputLines(stderr)...)
	}

	t := &toolchain{program: program, version: settings["GOVERSION"], tmp: settings["GOTMPDIR"], env: slices.Clone(fixedEnv)}
	// The go command on the PATH may be a version manager's shim, or may switch to another toolchain. Neither
	// works in the fixed environment, so builds run the go command in GOROOT directly.
	if chosen, err := exec.LookPath(filepath.Join(settings["GOROOT"], "bin", "go")); err == nil {
		t.program = chosen
	}
	for _, name := range userSettings {
		t.env = append(t.env, name+"="+settings[name])
	}
	for _, name := range systemEnv {
		if value, ok := os.LookupEnv(name); ok {
			t.env = append(t.env, name+"="+value)
		}
	}
	return t, nil
}

// goCommand returns a command of the toolchain t that runs in dir, in the fixed environment.
func (j *job) goCommand(ctx context.Context, t *toolchain, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.program, args...)
	cmd.Dir = dir
	cmd.Env = slices.Clone(t.env)
	if j.Offline {
		cmd.Env = append(cmd.Env, "GOPROXY=off", "GONOPROXY=none") // Private modules would bypass the first.
	}
	cmd.WaitDelay = time.Second // After go is killed, its compilers may keep its output pipes open.
	return cmd
}

// outputLines turns the first lines of a go command's output into diagnostics.
func outputLines(out []byte) []string {
	var lines []string
	for line := range strings.Lines(string(out)) {
		line = strings.TrimRight(strings.ReplaceAll(line, "\t", "  "), "\r\n ")
		if line != "" && !strings.HasPrefix(line, "go: downloading ") {
			lines = append(lines, line)
		}
	}
	return abridge(lines)
}
