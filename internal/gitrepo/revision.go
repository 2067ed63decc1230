package gitrepo

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strconv"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
)

// A Head is a commit and its tag, without its files. It is all that signatures are checked against.
type Head struct {
	// ID is the commit's id.
	ID string
	// Commit is the commit, as its signature covers it.
	Commit Signed
	// Tag is the annotated tag of the commit that the ref led to. It is nil if there was none.
	Tag *Tag

	tree string // tree is the id of the commit's top folder.
	path string // path is where the revision is kept, once it has been accepted.
}

// A Revision is one commit whose objects are all on this machine, and have been checked.
type Revision struct {
	*Head
	entries []entry // entries lists the commit's files and folders, each folder before what it holds.
}

// The kinds of entry are the high bits of a mode in a tree object.
const (
	kindMask       = 0o170000
	folderEntry    = 0o040000
	fileEntry      = 0o100000
	linkEntry      = 0o120000
	submoduleEntry = 0o160000
)

// maxPath bounds the length of a path, and with it the depth of folders.
const maxPath = 1024

// An entry is a file, a folder, a link or a submodule of a commit.
type entry struct {
	path   string // path is relative to the top of the repository, with forward slashes.
	mode   uint64
	object object
	target string // target is set only for a link.
}

func (e entry) kind() uint64 { return e.mode & kindMask }

// Kept returns the revision that [Remote.Fetch] has kept. The error wraps [fs.ErrNotExist] if there is none, and
// [ErrDamaged] if it has changed since.
func (r *Remote) Kept(commit string) (*Revision, error) {
	if err := r.checkCommit(commit); err != nil {
		return nil, err
	}
	return load(r.keptPath(commit), commit, r.parse)
}

// KeptHead is like [Remote.Kept], but reads none of the commit's files, so its time does not grow with them.
func (r *Remote) KeptHead(commit string) (*Head, error) {
	if err := r.checkCommit(commit); err != nil {
		return nil, err
	}
	return load(r.keptPath(commit), commit, r.parseHead)
}

func load[T *Head | *Revision](path, commit string, parse func(*io.SectionReader, string) (T, error)) (T, error) {
	file, err := hostfs.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return parse(io.NewSectionReader(file, 0, info.Size()), commit)
}

func (r *Remote) parse(file *io.SectionReader, commit string) (*Revision, error) {
	index, err := readObjects(file, "")
	if err != nil {
		return nil, err
	}
	head, err := r.headIn(index, commit)
	if err != nil {
		return nil, err
	}
	w := &walker{objects: index, limits: r.limits}
	if err := w.walk(".", head.tree); err != nil {
		return nil, err
	}
	return &Revision{Head: head, entries: w.entries}, nil
}

func (r *Remote) parseHead(file *io.SectionReader, commit string) (*Head, error) {
	index, err := readObjects(file, commit)
	if err != nil {
		return nil, err
	}
	return r.headIn(index, commit)
}

func (r *Remote) headIn(index *objects, commit string) (*Head, error) {
	content, err := index.read(commitObject, commit)
	if err != nil {
		return nil, err
	}
	head := &Head{ID: commit, Commit: splitCommit(content, commit), tree: header(content, treeObject), path: r.keptPath(commit)}
	if index.tagID == "" {
		return head, nil
	}
	content, err = index.read(tagObject, index.tagID)
	if err != nil {
		return nil, err
	}
	head.Tag = r.ParseTag(content, commit)
	return head, nil
}

// A walker lists the entries of a commit. A tree may name another many times over, so a few small objects can stand for
// endless files. The walker therefore counts as it goes, before anything is written.
type walker struct {
	*objects
	limits  limits
	entries []entry
	bytes   int64
}

func (w *walker) walk(folder, id string) error {
	content, err := w.read(treeObject, id)
	if err != nil {
		return err
	}
	first, names := len(w.entries), map[string]bool{}
	for len(content) > 0 {
		var e entry
		e, content, err = parseEntry(folder, content, len(id)/2)
		if err != nil {
			return err
		}
		if names[e.path] {
			return failure(fmt.Sprintf("the repository has %q twice", e.path), madeByHand)
		}
		names[e.path] = true
		if err := w.add(e); err != nil {
			return err
		}
	}
	for _, e := range w.entries[first:] {
		if e.kind() != folderEntry {
			continue
		}
		if err := w.walk(e.path, e.object.id); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) add(e entry) (err error) {
	if e.kind() == fileEntry || e.kind() == linkEntry {
		e.object, err = w.find(blobObject, e.object.id)
	}
	if err == nil && e.kind() == linkEntry && e.object.size <= maxPath {
		var target []byte
		target, err = w.read(blobObject, e.object.id)
		e.target = string(target)
	}
	w.entries, w.bytes = append(w.entries, e), w.bytes+e.object.size
	switch {
	case err != nil:
		return err
	case len(w.entries) > w.limits.files:
		return failure(fmt.Sprintf("the repository has more than the limit of %d files and folders", w.limits.files), smallerRemedy)
	case w.bytes > w.limits.bytes:
		return w.limits.tooLarge()
	}
	return nil
}

// parseEntry reads the first entry of a tree object: its mode in octal, a space, its name, a zero byte and its id.
func parseEntry(folder string, content []byte, idSize int) (_ entry, rest []byte, _ error) {
	head, rest, _ := bytes.Cut(content, []byte{0})
	octal, name, _ := bytes.Cut(head, []byte(" "))
	mode, err := strconv.ParseUint(string(octal), 8, 16)
	e := entry{path: path.Join(folder, string(name)), mode: mode}
	switch kind := e.kind(); {
	case err != nil || len(rest) < idSize || kind != folderEntry && kind != fileEntry && kind != linkEntry && kind != submoduleEntry:
		return entry{}, nil, failure(fmt.Sprintf("the repository's folder %q is malformed", folder), madeByHand)
	case !safeName(string(name)):
		return entry{}, nil, failure(fmt.Sprintf("the repository's folder %q has the entry %.200q, which leads out of it or into git's own data", folder, name), madeByHand)
	case len(e.path) > maxPath:
		return entry{}, nil, failure(fmt.Sprintf("the repository has a path of over %d bytes: %.200q", maxPath, e.path), smallerRemedy)
	}
	e.object.id = hex.EncodeToString(rest[:idSize])
	return e, rest[idSize:], nil
}

const madeByHand = "Git's own commands make no such thing. Tell the repository's owner, and do not use the package."

// safeName reports whether name is one element of a path on this system, and not a folder that git would obey.
func safeName(name string) bool {
	return name != "." && filepath.IsLocal(name) && filepath.Base(name) == name && protect.Fold(name) != ".git"
}
