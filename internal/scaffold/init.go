package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/version"
)

// Init writes a composition with no packages at file. With ci, it also writes a GitHub workflow that verifies
// the composition. It skips a file that exists, so a project can gain the workflow later. If that leaves nothing
// to write, the error wraps [fs.ErrExist].
func Init(file string, ci bool) (written []string, err error) {
	starter := edit.Starter(file)
	parsed, err := composition.Parse(file, starter)
	if err != nil {
		return nil, err
	}
	outputs := []output{{file, starter}}
	if ci {
		w, err := workflow(file, parsed)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, w)
	}

	var kept []string
	for _, o := range outputs {
		switch err := createFile(o.path, o.data); {
		case errors.Is(err, fs.ErrExist):
			kept = append(kept, o.path)
		case err != nil:
			return written, err
		default:
			written = append(written, o.path)
		}
	}
	if len(written) == 0 {
		return nil, fmt.Errorf("%s: %w, and init never overwrites; to start again, move it away", strings.Join(kept, ", "), fs.ErrExist)
	}
	return written, nil
}

type output struct {
	path string
	data []byte
}

// workflow returns the GitHub workflow for the composition f, whose path the user gave as file. The workflow
// goes at the repository's root, since GitHub looks nowhere else.
func workflow(file string, f *composition.File) (output, error) {
	root := repositoryRoot(f.Dir())
	up, err := filepath.Rel(f.Dir(), root)
	if err != nil {
		return output{}, err
	}
	var args struct{ File, Lock, Commit string }
	args.Commit, _ = version.Commit()
	args.Lock, err = workflowArgument(root, f.LockPath())
	if err != nil {
		return output{}, err
	}
	if f.Path() != filepath.Join(root, composition.FileName) {
		args.File, err = workflowArgument(root, f.Path())
		if err != nil {
			return output{}, err
		}
	}
	data, err := render("workflow.yml", args)
	return output{filepath.Join(filepath.Dir(file), up, ".github", "workflows", "frockhost.yml"), data}, err
}

// repositoryRoot returns the top of the git checkout that holds dir, or dir.
func repositoryRoot(dir string) string {
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
		if filepath.Dir(at) == at {
			return dir
		}
	}
}

// plainPath matches paths that need no quotes, in a shell or in YAML.
var plainPath = regexp.MustCompile(`^[\w./-]+$`)

// workflowArgument returns path as one word of a command that runs in root.
func workflowArgument(root, path string) (string, error) {
	rel, err := hostfs.Relative(root, path)
	switch {
	case err != nil:
		return "", err
	case plainPath.MatchString(rel):
		return rel, nil
	case strings.Contains(rel, "${{") || strings.ContainsFunc(rel, unicode.IsControl):
		return "", fmt.Errorf("a workflow cannot name %q, which holds ${{ or a control character; rename it", rel)
	}
	return "'" + strings.ReplaceAll(rel, "'", `'\''`) + "'", nil
}
