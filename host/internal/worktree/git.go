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

// A git runs git commands on one working tree. It uses only plumbing commands, which start no editor, pager,
// diff driver or maintenance. Settings switch off the hooks and filters that plumbing could start.
type git struct {
	// dir is the top folder of the working tree.
	dir string
	// data is the working tree's git folder. It is passed to git explicitly, so that a .git file which a
	// package wrote in dir is not believed.
	data string
	// index, if set, is the path of an index to use in place of the working tree's own.
	index string
	// settings holds git configuration, as keys and values in turn.
	settings []string
	// filters holds the names of the configured filters, which settings switch off.
	filters []string
}

// safeSettings is the git configuration for every command, as keys and values in turn.
var safeSettings = []string{
	"core.hooksPath", os.DevNull,
	"core.fsmonitor", "false",
	// No protocol is allowed, since a partial clone would otherwise fetch missing objects.
	"protocol.allow", "never",
	"core.splitIndex", "false",
	// Commits and refs are synced, because a tree's files are deleted once they are on the branch.
	"core.fsync", "committed,reference",
	"core.safecrlf", "false",
	"core.ignoreStat", "false",
}

// keptVariables are the GIT_ variables that pass to git, since they only say where git and its settings are.
// Any other could point git at another repository or index.
var keptVariables = []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES"}

// withoutHooks returns g with every configured filter and hook switched off. Each is named separately, since a
// .gitattributes file can use any filter and no single setting turns them all off. The configuration can differ
// between the working trees of one repository.
func (g git) withoutHooks(ctx context.Context) (git, error) {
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
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(keptVariables, name)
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
	// Settings are passed in the environment because, unlike the -c flag, it can name a filter that has = in
	// its name.
	settings := slices.Concat(safeSettings, g.settings)
	for i := range len(settings) / 2 {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, settings[2*i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, settings[2*i+1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)/2))
}

// errNo is the error for a git command that exits with status 1 and no message, which is how git's queries
// answer no.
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

// terminated returns lines with a NUL after each, as git reads them under -z.
func terminated(lines []string) string {
	var input strings.Builder
	for _, line := range lines {
		input.WriteString(line + "\x00")
	}
	return input.String()
}

// resolve returns the id of the git object that name refers to, or "" if there is none.
func (g git) resolve(ctx context.Context, name string) (string, error) {
	id, err := g.run(ctx, "rev-parse", "--quiet", "--verify", name)
	if errors.Is(err, errNo) {
		return "", nil
	}
	return id, err
}

// checkVersion refuses a git that is too old to read settings from its environment, since that git would run
// hooks.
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
