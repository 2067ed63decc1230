package files

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/frockhost/frockhost/sdk"
)

const maxListed = 1000

type listInput struct {
	Path string `json:"path,omitempty" jsonschema:"The folder, relative to the workspace's root. The default is the root."`
	Glob string `json:"glob,omitempty" jsonschema:"List the files at any depth that match, such as *.go, src/**/*.ts, *.c,*.h,!vendor or *."`
	From string `json:"from,omitempty" jsonschema:"Where to go on, as the note of an earlier call gave it."`
}

func listFiles(ctx context.Context, in listInput) (string, error) {
	from, err := parsePosition(in.From)
	if err != nil {
		return "", err
	}
	w, dir, out := sdk.Workspace(ctx), clean(in.Path), newReport(ctx, 0, maxListed)
	if in.Glob == "" {
		return listFolder(w, dir, from.name, out)
	}
	chosen, err := parseGlob(in.Glob)
	if err != nil {
		return "", err
	}
	tree := walk{
		ctx: ctx, out: out, top: dir, glob: chosen, from: from.name, modulesAre: modules,
		visit: func(name string, _ fs.FileMode) bool { return out.add(position{name: name}, show(name)) },
	}
	if err := tree.run(); err != nil {
		return "", err
	}
	return out.text("No file matches.")
}

func listFolder(w *sdk.WorkspaceFS, dir, from string, out *report) (string, error) {
	entries, err := w.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		at := position{name: join(dir, entry.Name())}
		shown := at.name
		if entry.IsDir() {
			shown += "/"
		}
		if !before(at.name, from) && !out.add(at, show(shown)) {
			break
		}
	}
	var remarks []string
	if dir == "." {
		roots, err := w.Roots()
		if err != nil {
			return "", err
		}
		for _, root := range roots[1:] {
			remarks = append(remarks, fmt.Sprintf("Paths that begin with %s/ are in another root, %s.", root.Name, show(root.Folder)))
		}
	}
	if len(entries) > 0 {
		return out.text("There are no more.", remarks...)
	}
	return out.text("The folder is empty.", remarks...)
}
