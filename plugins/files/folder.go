package files

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/needle"
	"github.com/frockhost/frockhost/internal/wire"
)

// A folder is what a walk learns of one.
type folder struct {
	entries []entry // by name
	// cleared names the text files in which the host has found no needle. They are not among the entries.
	cleared []string
}

type entry struct {
	name string
	mode fs.FileMode
}

// readFolder is like [sdk.WorkspaceFS.ReadDir], and has the host clear the files that hold none of the
// needles for as long as out has time.
func readFolder(ctx context.Context, dir string, needles needle.Set, out *report) (f folder, err error) {
	req := &wire.WorkspaceList{Path: []byte(dir), Needles: needles.Texts, FoldCase: needles.Fold}
	for more := true; more; {
		if out.late(walkShare) { // a search can stop between any two files, and a list cannot
			req.Needles = nil
		}
		var page wire.WorkspaceFiles
		if err := guest.Invoke(ctx, wire.MethodWorkspaceList, req, &page); err != nil {
			return f, &fs.PathError{Op: "list", Path: dir, Err: err}
		}
		last := ""
		for _, file := range page.GetFiles() {
			last = string(file.GetName())
			f.entries = append(f.entries, entry{last, fs.FileMode(file.GetMode())})
		}
		if cleared := page.GetCleared(); len(cleared) > 0 {
			f.cleared = slices.AppendSeq(f.cleared, strings.SplitSeq(string(cleared[1:]), "/"))
			last = max(last, f.cleared[len(f.cleared)-1])
		}
		req.After, more = []byte(last), page.GetMore()
	}
	return f, nil
}

// find returns the mode of what has the given name in the folder.
func (f folder) find(name string) (mode fs.FileMode, found bool) {
	if i := slices.IndexFunc(f.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return f.entries[i].mode, true
	}
	return 0, slices.Contains(f.cleared, name)
}
