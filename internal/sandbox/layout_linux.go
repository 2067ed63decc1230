//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/sandbox/keeper"
)

// What every program may read. The lists name no folder that holds credentials.
var (
	systemFolders = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
		"/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec",
		"/usr/local/include", "/usr/local/share", "/usr/local/go",
		"/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
	}
	systemSettings = []string{ // in /etc
		"ld.so.cache", "passwd", "group", "nsswitch.conf", "hosts", "protocols", "services", "localtime", "timezone",
		"locale.alias", "os-release", "mime.types", "terminfo", "gitconfig", "gitattributes",
		"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs",
		"pki/tls/openssl.cnf", "crypto-policies",
	}
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
)

const (
	accessBrowse = accessExecute | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessWork   = accessBrowse | accessScratch | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
)

// A layout is the file system as one program gets it. Its paths hold no links.
type layout struct {
	views            []View
	own, write, read []string // these hold inside hidden paths and views
	system           []string // readable, unless hidden
	hidden           []string
	exposed          string // a protected path that only a mount can protect

	closed  map[string]bool // the protected paths
	frozen  map[string]bool // the writable folders on the way to those
	entries []keeper.Mount  // what stays writable in frozen folders
}

func newLayout(p *Program) (*layout, error) {
	l := &layout{views: p.Views, closed: map[string]bool{}, frozen: map[string]bool{}}
	protected := make([]route, len(p.Protected))
	for i, guarded := range p.Protected {
		protected[i] = trace(guarded.Path)
	}
	if err := l.addGrants(p, protected); err != nil {
		return nil, err
	}
	for i, guarded := range p.Protected {
		if err := l.protect(guarded, protected[i]); err != nil {
			return nil, err
		}
	}
	for _, root := range l.write {
		if !l.frozen[root] {
			continue
		}
		if err := l.thaw(root); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *layout) addGrants(p *Program, protected []route) error {
	var writable []string
	for _, root := range p.Roots {
		if root.Write {
			writable = append(writable, trace(root.Path).end)
		}
	}
	for _, v := range p.Views {
		if v.Write {
			writable = append(writable, v.Path)
		}
	}
	// A link where the program can write may be its own work, from an earlier run.
	planted := func(r route) bool {
		return !hostfs.WithinClean(r.end, writable...) && slices.ContainsFunc(r.links, func(link string) bool { return hostfs.WithinClean(link, writable...) })
	}
	resolve := func(path string) (string, error) {
		r := trace(path)
		if r.err == nil && planted(r) {
			r.err = fmt.Errorf("a link in a writable folder leads it to %s; grant that path itself if you mean it", r.end)
		}
		if r.err != nil {
			return "", fmt.Errorf("cannot grant %s: %w", path, r.err)
		}
		return r.end, nil
	}

	for _, root := range p.Roots {
		path, err := resolve(root.Path)
		if err != nil {
			return err
		}
		var nearest Protected // the innermost that holds the root
		for i, r := range protected {
			if hostfs.WithinClean(path, r.end) && (len(r.end) > len(nearest.Path) || r.end == nearest.Path && p.Protected[i].Hidden) {
				nearest = Protected{r.end, p.Protected[i].Hidden}
			}
		}
		switch {
		case nearest.Hidden && nearest.Path == path:
		case root.Write && (nearest.Path == "" || nearest.Hidden):
			l.write = append(l.write, path)
		default:
			l.read = append(l.read, path)
		}
	}
	for _, own := range p.Own {
		path, err := resolve(own)
		if err != nil {
			return err
		}
		l.own = append(l.own, path)
	}
	for _, read := range p.Read {
		if path, err := resolve(read); err == nil {
			l.read = append(l.read, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	system := slices.Clone(systemFolders)
	for _, name := range systemSettings {
		system = append(system, "/etc/"+name)
	}
	for _, path := range system {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 { // root gets no more than others
			l.system = append(l.system, trace(path).end)
		}
	}
	if len(p.Argv) > 0 {
		if r := trace(p.Argv[0]); r.err == nil && !planted(r) && !isFolder(r.end) {
			l.system = append(l.system, r.end)
		}
	}
	return nil
}

// protect guards the end of r, and each name that leads there.
func (l *layout) protect(p Protected, r route) error {
	writable := hostfs.WithinClean(r.end, l.write...)
	if writable && r.err != nil && !errors.Is(r.err, fs.ErrNotExist) {
		return fmt.Errorf("cannot protect %s: %w", p.Path, r.err)
	}
	l.closed[r.end] = true
	needsMount := false
	for _, name := range append(r.steps, r.end) {
		if dir := filepath.Dir(name); hostfs.WithinClean(dir, l.write...) {
			l.frozen[dir], needsMount = true, true
		}
	}
	if p.Hidden && (writable || hostfs.WithinClean(r.end, l.system...) || hostfs.WithinClean(r.end, l.read...)) {
		if r.err == nil {
			l.hidden = append(l.hidden, r.end)
		}
		needsMount = needsMount || r.err == nil || errors.Is(r.err, fs.ErrNotExist)
	}
	if needsMount && l.exposed == "" {
		l.exposed = p.Path
	}
	return nil
}

// rules returns what Landlock allows.
func (l *layout) rules() (rules []fileRule) {
	add := func(access uint64, paths ...string) {
		for _, path := range paths {
			rule := fileRule{path: path, access: access, optional: true}
			if !isFolder(path) {
				rule.access &= accessExecute | accessWrite
			}
			rules = append(rules, rule)
		}
	}
	add(accessWork, slices.Concat(l.own, l.write)...)
	add(accessBrowse, slices.Concat(l.read, l.system)...)
	add(accessRead|accessWrite, devices...)
	return rules
}

// keeperRules returns the rules for what only the keeper mounts. A view's real folder gets no rule, so
// that no other way to it is open.
func (l *layout) keeperRules(handled uint64) map[string]uint64 {
	rules := map[string]uint64{"/proc": accessRead | unix.LANDLOCK_ACCESS_FS_READ_DIR}
	for _, v := range l.views {
		rules[v.Path] = accessBrowse
		if v.Write {
			rules[v.Path] = accessWork & handled
		}
	}
	return rules
}

// mounts returns the keeper's list, without what another entry makes needless.
func (l *layout) mounts() []keeper.Mount {
	all := slices.Clone(l.entries)
	add := func(kind keeper.Kind, paths ...string) {
		for _, path := range paths {
			if _, err := os.Stat(path); err == nil || kind.IsView() {
				all = append(all, keeper.Mount{Path: path, Kind: kind})
			}
		}
	}
	for _, v := range l.views {
		if v.Write {
			add(keeper.WritableView, v.Path)
		} else {
			add(keeper.ReadOnlyView, v.Path)
		}
	}
	for _, root := range l.write {
		if l.frozen[root] {
			add(keeper.Frozen, root)
		} else {
			add(keeper.Writable, root)
		}
	}
	add(keeper.Writable, l.own...)
	add(keeper.Visible, l.read...)
	add(keeper.Device, devices...)
	add(keeper.Hidden, l.hidden...)
	slices.SortFunc(all, func(a, b keeper.Mount) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})

	var kept []keeper.Mount
	for _, m := range slices.Compact(all) {
		around := keeper.Visible // what holds at m.Path so far
		for _, k := range kept {
			if hostfs.WithinClean(m.Path, k.Path) {
				around = k.Kind
			}
		}
		needed := true
		switch m.Kind {
		case keeper.Writable:
			needed = around != keeper.Writable
		case keeper.Hidden:
			needed = around != keeper.Hidden && !around.IsView()
		case keeper.Visible:
			needed = around == keeper.Hidden || around.IsView()
		case keeper.Frozen:
			needed = around != keeper.Visible && around != keeper.Frozen
		case keeper.WritableView, keeper.ReadOnlyView, keeper.Device:
		}
		if needed {
			kept = append(kept, m)
		}
	}
	return kept
}

// A route is the way that the kernel takes to a path.
type route struct {
	end   string   // the path without links, or as far as it exists and one name more
	steps []string // the folders and links before the end
	links []string
	err   error // why it ends early
}

func trace(path string) route {
	const maxLinks = 40
	r := route{end: "/"}
	for names := strings.Split(path, "/"); len(names) > 0; {
		dir := r.end
		r.end, names = filepath.Join(dir, names[0]), names[1:]
		target, err := os.Readlink(r.end)
		switch {
		case errors.Is(err, unix.EINVAL): // it is there, and no link
			if len(names) == 0 || !isFolder(r.end) {
				return r
			}
			r.steps = append(r.steps, r.end)
			continue
		case err != nil:
			r.err = errors.Unwrap(err)
		case len(r.links) == maxLinks:
			r.err = unix.ELOOP
		}
		if r.err != nil {
			return r
		}
		r.steps, r.links = append(r.steps, r.end), append(r.links, r.end)
		r.end, names = dir, append(strings.Split(target, "/"), names...)
		if filepath.IsAbs(target) {
			r.end = "/"
		}
	}
	return r
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
