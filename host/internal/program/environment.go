package program

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/sandbox"
)

// A scratch is a temporary folder that lasts as long as its program. If the host is killed, the next host
// removes the folder.
type scratch struct{ folder *process.Folder }

// remove deletes the scratch folder. The caller makes sure that the program has ended. A nil scratch has
// nothing to delete.
func (s *scratch) remove(logger hclog.Logger) {
	if s == nil {
		return
	}
	if err := s.folder.Remove(); err != nil {
		logger.Warn("cannot remove a program's private folder", "error", err)
	}
}

// prepareEnvironment gives p its home, its temporary folder, its arguments, its variables and its way to proxy,
// which may be nil. It returns the scratch folder, which the caller removes after the program has ended.
func (s *Spec) prepareEnvironment(p *sandbox.Program, proxy *egress.Proxy) (*scratch, error) {
	if s.Sealed {
		return nil, nil //nolint:nilnil // A sealed program has no scratch folder.
	}
	folder, err := process.NewFolder(s.Logger)
	if err != nil {
		return nil, fmt.Errorf("making a private folder: %w", err)
	}
	private := &scratch{folder}
	own := filepath.Join(hostfs.RealPath(folder.Path()), "own")
	temp := filepath.Join(own, "tmp")
	dir, err := s.giveHome(p, filepath.Join(own, "home"))
	if err == nil {
		err = os.MkdirAll(temp, 0o700)
	}
	var env map[string]string
	if err == nil {
		env, err = s.giveNetwork(p, proxy, filepath.Join(own, "network"))
	}
	if err == nil {
		p.Own = append(p.Own, temp)
		err = s.giveVariables(p, env, dir, temp)
	}
	if err != nil {
		private.remove(s.Logger)
		return nil, err
	}
	return private, nil
}

// giveHome lets the sandboxed program p use a home folder, and returns its path. spare is where to make a
// temporary home if one is needed.
func (s *Spec) giveHome(p *sandbox.Program, spare string) (string, error) {
	dir := hostfs.RealPath(cmp.Or(s.Home, spare))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	switch {
	case s.Home == "" || !s.ReadOnly:
		p.Own = append(p.Own, dir)
		return dir, nil
	case s.IsConfined():
		p.Read = append(p.Read, dir)
		return dir, nil
	}
	// Without a sandbox nothing keeps a read-only program from writing to its home, so it gets a copy of the
	// home.
	p.Own = append(p.Own, spare)
	return spare, CopyHome(dir, spare)
}

// giveVariables completes p's command line, and gives it the variables in env beside those that it adds.
func (s *Spec) giveVariables(p *sandbox.Program, env map[string]string, home, temp string) error {
	folders := strings.NewReplacer(composition.HomeVariable, home, composition.DirVariable, s.inWorktree(s.File.Dir()))
	args, err := s.grantedArgs(folders)
	if err != nil {
		return err
	}
	p.Argv = append(p.Argv, args...)
	granted, err := s.grantedEnv(folders)
	if err != nil {
		return err
	}
	env["PATH"], env["HOME"], env["TMPDIR"] = searchPath(p), home, temp
	if runtime.GOOS == "windows" {
		env["SYSTEMROOT"], env["USERPROFILE"], env["TEMP"], env["TMP"] = os.Getenv("SYSTEMROOT"), home, temp, temp
	}
	maps.Copy(env, granted)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		p.Env = append(p.Env, name+"="+env[name])
	}
	return nil
}

// grantedArgs returns Args, with references to secrets and folders expanded.
func (s *Spec) grantedArgs(folders *strings.Replacer) (args []string, _ error) {
	for _, name := range composition.SecretsIn(s.Args...) {
		// An edit of the composition narrows the grants of a running server, and leaves its Args as they were.
		if !slices.Contains(s.Package.Grants.ArgSecrets, name) {
			return nil, s.problem(fmt.Sprintf("args: the secret %q is no longer among them", name))
		}
	}
	for _, written := range s.Args {
		arg, err := s.expand(written, folders)
		if err != nil {
			return nil, s.problem(fmt.Sprintf("args: %v", err), "Provide the secret, or remove it from the args.")
		}
		args = append(args, arg)
	}
	return args, nil
}

// grantedEnv returns the variables of the env grant, with references to secrets and folders expanded.
func (s *Spec) grantedEnv(folders *strings.Replacer) (map[string]string, error) {
	env := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Package.Grants.Env)) {
		value, err := s.expand(s.Package.Grants.Env[name], folders)
		if err != nil {
			return nil, s.problem(fmt.Sprintf("grants.env.%s: %v", name, err), "Provide the secret, or remove the variable from the grants.")
		}
		env[name] = value
	}
	return env, nil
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
		usable := dir == filepath.Dir(p.Argv[0]) || filepath.IsAbs(dir) && hostfs.Within(hostfs.RealPath(dir), open...)
		if usable && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}
