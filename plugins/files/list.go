package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/frockhost/frockhost/sdk"
)

const maxListed = 1000

type listInput struct {
	Path string `json:"path,omitempty" jsonschema:"The folder, relative to the workspace's root. The default is the root."`
	Glob string `json:"glob,omitempty" jsonschema:"List the files at any depth that match, such as *.go, src/**/*.ts or *."`
}

func listFiles(ctx context.Context, in listInput) (string, error) {
	w, dir := sdk.Workspace(ctx), clean(in.Path)
	out := report{limit: maxListed}
	if in.Glob != "" {
		err := walk(w, dir, in.Glob, &out, func(name string, _ fs.DirEntry) bool { return out.add(show(name)) })
		return out.text("No file matches."), err
	}
	entries, err := w.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		name := join(dir, entry.Name())
		if entry.IsDir() {
			name += "/"
		}
		if !out.add(show(name)) {
			break
		}
	}
	if dir == "." {
		roots, err := w.Roots()
		if err != nil {
			return "", err
		}
		for _, root := range roots[1:] {
			out.notes = append(out.notes, fmt.Sprintf("Paths that begin with %s/ are in another root, %s.", root.Name, show(root.Folder)))
		}
	}
	return out.text("The folder is empty."), nil
}

var likeRoot = regexp.MustCompile(`^@[0-9]+$`)

// join keeps a name such as "@2" in the first root from meaning the second.
func join(dir, name string) string {
	if dir == "." && likeRoot.MatchString(name) {
		dir = "@1"
	}
	return path.Join(dir, name)
}

// show quotes a name that would not read as one line.
func show(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// walk visits the files below top that match glob, in order, until visit returns false. A folder
// below top that cannot be listed is noted in out.
func walk(w *sdk.WorkspaceFS, top, glob string, out *report, visit func(string, fs.DirEntry) bool) error {
	if glob = strings.TrimPrefix(glob, "./"); !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a glob such as *.go or src/**/*.ts", glob)
	}
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	var descend func(dir string) error
	descend = func(dir string) error {
		entries, err := w.ReadDir(dir)
		if err != nil && dir != top && !errors.Is(err, sdk.ErrUnavailable) {
			out.skip(dir, "could not be listed")
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			switch name := join(dir, entry.Name()); {
			case !entry.IsDir():
				// Models write a glob from the folder and from the root alike.
				matches := doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, top+"/")) || doublestar.MatchUnvalidated(glob, name)
				if matches && !visit(name, entry) {
					return fs.SkipAll
				}
			case entry.Name() != ".git" && entry.Name() != "node_modules":
				if err := descend(name); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := descend(top); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// A report is a bounded list of lines that says what it leaves out.
type report struct {
	limit   int
	lines   []string
	size    int
	full    bool
	notes   []string
	skipped int
}

const maxSkipsNamed = 5

// add reports whether line had room.
func (r *report) add(line string) bool {
	r.size += len(line) + 1
	if r.full = len(r.lines) == r.limit || r.size > maxOutput; !r.full {
		r.lines = append(r.lines, line)
	}
	return !r.full
}

func (r *report) skip(name, why string) {
	if r.skipped++; r.skipped <= maxSkipsNamed {
		r.notes = append(r.notes, show(name)+" "+why+".")
	}
}

func (r *report) text(ifEmpty string) string {
	lines := r.lines
	if len(lines) == 0 {
		lines = []string{ifEmpty}
	}
	if r.full {
		lines = append(lines, fmt.Sprintf("[There are more than these %d. Narrow the path or the glob.]", len(r.lines)))
	}
	for _, note := range r.notes {
		lines = append(lines, "["+note+"]")
	}
	if r.skipped > maxSkipsNamed {
		lines = append(lines, fmt.Sprintf("[%d more were not read in full.]", r.skipped-maxSkipsNamed))
	}
	return strings.Join(lines, "\n")
}
