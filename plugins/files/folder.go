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

// A folder is the listing of one folder, as a walk gets it from the host.
type folder struct {
	entries []entry // The entries are sorted by name.
	// cleared names the text files that the host has ruled out, because they hold none of the strings that a
	// match must contain. They are not among the entries.
	cleared []string
}

type entry struct {
	name string
	mode fs.FileMode
}

// readFolder lists a folder. While the call has time, it also has the host rule out the files that hold none of
// the needles, which are the strings that a match must contain. That spares sending those files to this process.
func readFolder(ctx context.Context, dir string, needles needle.Set, out *report) (f folder, err error) {
	req := &wire.WorkspaceList{Path: []byte(dir), Needles: needles.Texts, FoldCase: needles.Fold}
	for more := true; more; {
		// The host cannot return half of a folder's listing, so when time is short it is not asked to search the
		// folder's files as well.
		if out.late(walkShare) {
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

// find returns the mode of the folder's entry with the given name, and whether there is one.
func (f folder) find(name string) (mode fs.FileMode, found bool) {
	if i := slices.IndexFunc(f.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return f.entries[i].mode, true
	}
	return 0, slices.Contains(f.cleared, name)
}
