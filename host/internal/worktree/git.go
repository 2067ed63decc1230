package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A git runs commands on one working tree. Only plumbing is used, which starts no editor, pager,
// diff driver or maintenance; what it could start is switched off by settings.
type git struct {
	dir      string   // the top of the working tree
	data     string   // its git folder, named outright so that no .git file in dir is believed
	index    string   // if set, stands in for the tree's own
	settings []string // keys and values in turn
	filters  []string // the names of the configured filters, which settings switch off
}

var inert = []string{
	"core.hooksPath", os.DevNull,
	"core.fsmonitor", "false",
	"protocol.allow", "never", // a partial clone would fetch
	"core.splitIndex", "false",
	"core.fsync", "committed,reference", // the files are deleted once they are on the branch
	"core.safecrlf", "false",
	"core.ignoreStat", "false",
}

// kept are the variables of git's that only say where it and its settings are. The others could
// point it at another repository or index.
var kept = []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES"}

// disarmed returns g with every configured filter and hook off. A .gitattributes file can name any
// filter, and no one setting turns them all off. Settings can differ between a repository's trees.
func (g git) disarmed(ctx context.Context) (git, error) {
	keys, err := g.list(ctx, "config", "-z", "--list", "--name-only")
	g.settings, g.filters = slices.Clone(g.settings), nil
	for _, key := range keys {
		name := key[:strings.LastIndexByte(key, '.')+1]
		switch {
		case strings.HasPrefix(name, "filter."):
			g.settings = append(g.settings, name+"clean", "", name+"smudge", "", name+"process", "", name+"required", "false")
			g.filters = append(g.filters, strings.TrimSuffix(strings.TrimPrefix(name, "filter."), "."))
		case strings.HasPrefix(name, "hook."):
			g.settings = append(g.settings, name+"enabled", "false")
		}
	}
	return g, err
}

func (g git) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(kept, name)
	})
	env = append(env, "GIT_NO_LAZY_FETCH=1",
		"GIT_AUTHOR_NAME=frockhost", "GIT_AUTHOR_EMAIL=frockhost@localhost",
		"GIT_COMMITTER_NAME=frockhost", "GIT_COMMITTER_EMAIL=frockhost@localhost")
	if g.data != "" {
		env = append(env, "GIT_DIR="+g.data, "GIT_WORK_TREE="+g.dir)
	}
	if g.index != "" {
		env = append(env, "GIT_INDEX_FILE="+g.index)
	}
	// Unlike -c, these can name a filter that has = in its name.
	settings := slices.Concat(inert, g.settings)
	for i := range len(settings) / 2 {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, settings[2*i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, settings[2*i+1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)/2))
}

// errNo is how git's queries say no: with status 1 and no message.
var errNo = errors.New("git failed and gave no reason")

func (g git) feed(ctx context.Context, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...) //nolint:gosec // The arguments are this package's own.
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = g.dir, g.environment(), strings.NewReader(input), &stderr
	cmd.SysProcAttr = ownGroup()
	out, err := cmd.Output()
	switch {
	case err == nil:
		return strings.TrimSuffix(string(out), "\n"), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case cmd.ProcessState.ExitCode() == 1 && stderr.Len() == 0:
		return "", errNo
	}
	return "", fmt.Errorf("git %s: %.1000s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// terminated returns lines as git reads them under -z.
func terminated(lines []string) string {
	var input strings.Builder
	for _, line := range lines {
		input.WriteString(line + "\x00")
	}
	return input.String()
}

// resolve returns the id of an object, or "" if there is none of that name.
func (g git) resolve(ctx context.Context, name string) (string, error) {
	id, err := g.run(ctx, "rev-parse", "--quiet", "--verify", name)
	if errors.Is(err, errNo) {
		return "", nil
	}
	return id, err
}

// checkVersion refuses a git that would ignore the settings in its environment, and so run hooks.
func checkVersion(ctx context.Context) error {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("git is not on the PATH; install it, or choose another isolation")
	}
	version, err := git{}.run(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 36 {
		return fmt.Errorf("%.80q is too old; install git 2.36 or later", version)
	}
	return nil
}
