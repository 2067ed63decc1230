package program

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/binding/workspace"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/subpath"
)

// placeholder stands for a missing secret under Spec.NoSecrets.
const placeholder = "frockhost-placeholder"

// A Home is a private folder. If the host is killed, the next one removes it.
type Home struct {
	folder *process.Folder
	path   string
}

// NewHome makes a folder for [Spec.Home]. The caller removes it.
func NewHome(logger hclog.Logger) (*Home, error) {
	folder, err := process.NewFolder(logger)
	if err != nil {
		return nil, fmt.Errorf("making a private folder: %w", err)
	}
	h := &Home{folder: folder, path: filepath.Join(workspace.RealPath(folder.Path()), "own")}
	if err := os.Mkdir(h.path, 0o700); err != nil {
		return nil, errors.Join(err, h.Remove())
	}
	return h, nil
}

// Path returns the folder's absolute path.
func (h *Home) Path() string { return h.path }

// Remove deletes the folder, once nothing runs in it.
func (h *Home) Remove() error { return h.folder.Remove() }

func (h *Home) remove(logger hclog.Logger) {
	if err := h.Remove(); err != nil {
		logger.Warn("cannot remove a program's private folder", "error", err)
	}
}

// furnish gives p its private folders and its environment, and returns what to remove after it.
func (s *Spec) furnish(p *sandbox.Program) (*Home, error) {
	granted, err := s.grantedEnv()
	if err != nil {
		return nil, err
	}
	private, err := NewHome(s.Logger)
	if err != nil {
		return nil, err
	}
	home, temp := cmp.Or(s.Home, filepath.Join(private.path, "home")), filepath.Join(private.path, "tmp")
	if err := errors.Join(os.MkdirAll(home, 0o700), os.Mkdir(temp, 0o700)); err != nil {
		return nil, errors.Join(err, private.Remove())
	}
	p.Own = []string{workspace.RealPath(home), temp}

	env := map[string]string{"PATH": searchPath(p), "HOME": p.Own[0], "TMPDIR": temp}
	if runtime.GOOS == "windows" {
		env["SYSTEMROOT"], env["USERPROFILE"], env["TEMP"], env["TMP"] = os.Getenv("SYSTEMROOT"), home, temp, temp
	}
	if p.Proxy {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
			env[name] = "http://" + sandbox.ProxyAddress
		}
		env["NODE_USE_ENV_PROXY"] = "1" // without which Node.js ignores the others
	}
	maps.Copy(env, granted)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		p.Env = append(p.Env, name+"="+env[name])
	}
	return private, nil
}

func (s *Spec) grantedEnv() (map[string]string, error) {
	env := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Package.Grants.Env)) {
		var failed error
		env[name] = composition.ExpandSecrets(s.Package.Grants.Env[name], func(secret string) string {
			value, err := s.secret(secret)
			failed = cmp.Or(failed, err)
			return value
		})
		if failed != nil {
			return nil, s.problem(fmt.Sprintf("grants.env.%s: %v", name, failed), "Provide the secret, or remove the variable from the grants.")
		}
	}
	return env, nil
}

func (s *Spec) secret(name string) (string, error) {
	from, ok := s.File.Secrets()[name]
	if !ok {
		return "", fmt.Errorf("the composition declares no secret %q", name)
	}
	value, err := s.Vault.Read(name, from)
	switch {
	case err != nil && s.NoSecrets:
		return placeholder, nil
	case strings.ContainsRune(value, 0):
		return "", fmt.Errorf("secret %q holds a NUL character, which no variable can; save it as UTF-8", name)
	}
	return value, err
}

var systemPath = []string{"/usr/local/bin", "/usr/bin", "/bin"}

// searchPath returns the host's PATH less the folders that p cannot read, where a search would find
// a program and then fail to run it.
func searchPath(p *sandbox.Program) string {
	if p.Mode == sandbox.Off || runtime.GOOS != "linux" {
		return os.Getenv("PATH")
	}
	open := append(readable(p), "/usr", "/bin", "/sbin", "/nix/store")
	var dirs []string
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), systemPath) {
		usable := dir == filepath.Dir(p.Argv[0]) || filepath.IsAbs(dir) && subpath.Within(workspace.RealPath(dir), open...)
		if usable && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}
