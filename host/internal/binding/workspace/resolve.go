package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/protect"
)

const (
	maxLinks = 40
	maxPath  = 4096
	// maxDepth limits how deep a path may be, since each folder on the way is held open.
	maxDepth = 128
)

var (
	rootName = regexp.MustCompile(`^@([0-9]+)(?:/|$)`)
	// shortName matches the second name that Windows gives many files, such as GIT~1, which no rule would
	// recognize.
	shortName = regexp.MustCompile(`~[0-9]`)

	errNotFolder = errors.New("a part of the path is not a folder")
)

// A view is a package's granted folders during one request. Only one goroutine uses it.
type view struct {
	file    *composition.File
	grants  []fsgrant.Root
	aliases *protect.Aliases
	// roots holds the granted folders that have been opened so far, by their position among the grants, from 1.
	roots map[int]*root
	// spellings lists the absolute paths of the granted folders. It is filled in when a request first gives an
	// absolute path.
	spellings []rootSpelling
}

type root struct {
	dir   *os.Root
	grant fsgrant.Root
	rules *protect.Rules
}

func (s *service) view(use *binding.Use, protected []protect.Path) *view {
	return &view{file: s.env.Latest(), grants: s.roots(use.Call.Isolation, protected), aliases: &s.aliases, roots: map[int]*root{}}
}

func (v *view) close() {
	for _, r := range v.roots {
		r.dir.Close()
	}
}

// root opens the granted folder that a package's path is in, and returns it with the path inside it. No other
// function opens a granted folder.
func (v *view) root(given string) (*root, string, error) {
	if len(given) > maxPath {
		return nil, "", binding.Deny("the path is longer than %d bytes", maxPath)
	}
	n, name := 1, v.relative(given)
	if _, err := filepath.Localize(name); err != nil {
		return nil, "", binding.Deny(`%q is not a path in the workspace: write it relative to the root, with / and no ".." or empty part`, given)
	}
	if m := rootName.FindStringSubmatch(name); m != nil {
		name = path.Clean(name[len(m[0]):])
		n, _ = strconv.Atoi(m[1])
		if n < 1 || n > len(v.grants) {
			return nil, "", binding.Deny("there is no root @%s: the workspace has %d", m[1], len(v.grants))
		}
	}
	if v.roots[n] == nil {
		grant := v.grants[n-1]
		at, err := filepath.EvalSymlinks(grant.Path)
		if err == nil && grant.Tree != "" && at != grant.Path {
			err = errors.New("in the worktree it is a link")
		}
		if err == nil && at != grant.Path {
			if _, writable := fsgrant.WritableSymlinkDir(v.file, grant.Path); writable {
				err = errors.New("it is reached by a link that a package could have made")
			}
		}
		var dir *os.Root
		if err == nil {
			dir, err = os.OpenRoot(at + string(filepath.Separator) + ".")
		}
		if err != nil {
			return nil, "", binding.Unavailable("the granted folder %q cannot be opened: %v; create it or correct the grant",
				filepath.Base(grant.Granted), withoutHostPaths(err))
		}
		v.roots[n] = &root{dir: dir, grant: grant, rules: grant.Rules(at, v.aliases)}
	}
	return v.roots[n], name, nil
}

// A place is where a path in the workspace leads, with the folders on the way held open. Its user must close
// it.
type place struct {
	root *root
	// dirs holds the folders on the way that exist, from the root down.
	dirs []*os.Root
	// names holds the name of each open folder on the way to the file, except for the granted folder itself.
	names []string
	// missing holds the names of the further folders on the way, which do not exist.
	missing []string
	// name is the last part of the path: a file or folder in the innermost folder, or "." for that folder itself.
	name string
	// info describes the file, folder or link that the path leads to, and is nil if nothing is there.
	info fs.FileInfo
}

func (p *place) dir() *os.Root { return p.dirs[len(p.dirs)-1] }

// path returns the resolved path, relative to the granted folder and free of symbolic links.
func (p *place) path() string {
	return path.Join(strings.Join(p.names, "/"), strings.Join(p.missing, "/"), p.name)
}

func (p *place) leave() {
	p.dir().Close()
	p.dirs, p.names = p.dirs[:len(p.dirs)-1], p.names[:len(p.names)-1]
}

func (p *place) close() {
	for len(p.names) > 0 {
		p.leave()
	}
}

// find resolves a path, and refuses it unless the package may read every part of it. follow says whether a link
// at the path's end is followed.
func (v *view) find(given string, follow bool) (*place, error) {
	r, name, err := v.root(given)
	if err != nil {
		return nil, err
	}
	p := &place{root: r, dirs: []*os.Root{r.dir}}
	if err := p.walk(name, follow); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *place) walk(name string, follow bool) error {
	out := func() error {
		return binding.Deny("%q goes through a link that is absolute or leads out of the root", name)
	}
	for rest, links := strings.Split(name, "/"), 0; len(rest) > 0; {
		p.name, rest = path.Clean(rest[0]), rest[1:]
		if p.name == ".." {
			if len(p.missing) > 0 {
				return errNotFound
			}
			if len(p.names) == 0 {
				return out()
			}
			p.leave()
			p.name = "."
		}
		if err := p.lookInEitherForm(); err != nil {
			return err
		}
		switch last := len(rest) == 0; {
		case p.info != nil && p.info.Mode()&fs.ModeSymlink != 0 && (follow || !last):
			target, err := p.dir().Readlink(p.name)
			if err != nil {
				return errSwapped
			}
			links++
			if links > maxLinks {
				return errors.New("its links go round in a circle")
			}
			target = filepath.ToSlash(target)
			if path.IsAbs(target) || filepath.VolumeName(target) != "" {
				return out()
			}
			rest = append(strings.Split(target, "/"), rest...)
		case last, p.name == ".":
		case p.info == nil:
			p.missing = append(p.missing, p.name)
		default:
			if err := p.enter(); err != nil {
				return err
			}
		}
	}
	return nil
}

// look sets p.info to describe what is at the place, and returns an error if the grant's rules hide it.
func (p *place) look() error {
	if len(p.names)+len(p.missing) > maxDepth {
		return binding.Deny("the path is more than %d folders deep", maxDepth)
	}
	if runtime.GOOS == "windows" && shortName.MatchString(p.name) {
		return binding.Deny("%q may be a short name; use the full one", p.name)
	}
	var err error
	p.info = nil
	if len(p.missing) == 0 {
		p.info, err = p.dir().Lstat(p.name)
	}
	if refusal := p.root.rules.MayRead(p.path(), p.info); refusal != nil || errors.Is(err, fs.ErrNotExist) {
		return denied(refusal)
	}
	return err
}

// denied turns a refusal from package protect into a binding's error. It returns nil for nil.
func denied(refusal error) error {
	if refusal == nil {
		return nil
	}
	return binding.Deny("%v", refusal)
}

// enter opens the folder at the place and moves inside it. It fails if that is not the folder that [place.look]
// found.
func (p *place) enter() error {
	switch {
	case p.info == nil:
		return errNotFound
	case !p.info.IsDir():
		return errNotFolder
	}
	// The "/." at the end of the name makes the open fail, and not block, if a FIFO has replaced the folder.
	dir, err := p.dir().OpenRoot(p.name + "/.")
	if err != nil {
		return orSwapped(err)
	}
	p.dirs, p.names, p.name = append(p.dirs, dir), append(p.names, p.name), "."
	if info, err := dir.Stat("."); err != nil || !os.SameFile(info, p.info) {
		return errSwapped
	}
	return nil
}

// orSwapped returns errSwapped if an error from opening a file shows that something else has taken its place,
// and otherwise returns the error. The only such error with no errno is os.Root's, for a link that leads out of
// the root.
func orSwapped(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); !ok || errno == syscall.ENOTDIR || errno == syscall.ELOOP {
		return errSwapped
	}
	return err
}

// regular returns an error unless the place holds a regular file.
func (p *place) regular() error {
	switch {
	case p.info == nil:
		return errNotFound
	case p.info.IsDir():
		return errors.New("it is a folder")
	case !p.info.Mode().IsRegular():
		return binding.Deny("%q is not an ordinary file", p.path())
	}
	return nil
}

// open opens the file that [place.look] found. It never blocks, whatever has taken the file's place.
func (p *place) open() (*os.File, error) {
	if err := p.regular(); err != nil {
		return nil, err
	}
	if err := p.root.rules.MayOpen(p.path(), p.info, false); err != nil {
		return nil, denied(err)
	}
	f, err := p.dir().OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, orSwapped(err)
	}
	info, err := f.Stat()
	if err != nil || !os.SameFile(info, p.info) || !info.Mode().IsRegular() {
		f.Close()
		return nil, errSwapped
	}
	p.info = info
	return f, nil
}
