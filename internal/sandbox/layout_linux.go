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
	"github.com/frockhost/frockhost/internal/sandbox/supervisor"
)

// Every program may read these system folders and settings, and open these devices. The lists name no folder
// that holds credentials.
var (
	systemFolders = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
		"/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec",
		"/usr/local/include", "/usr/local/share", "/usr/local/go",
		"/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
	}
	// systemSettings are names in /etc.
	systemSettings = []string{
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

// A layout says which paths one confined program may read and write, and which are hidden from it. Its paths
// hold no symbolic links.
type layout struct {
	views  []View
	sealed bool
	// own, write and read are the program's private, writable and readable paths. They stay open even inside a
	// hidden path or a view.
	own, write, read []string
	// system lists the system's paths, which are readable unless they are hidden.
	system []string
	hidden []string
	// exposed is a protected path that only a mount can protect, or "" if there is none.
	exposed string

	// closed holds the protected paths, with their links resolved.
	closed map[string]bool
	// frozen holds the granted writable folders that lead to a protected path, and so are mounted read-only.
	frozen map[string]bool
	// entries holds the mounts that keep the other entries of the frozen folders writable.
	entries []supervisor.Mount
}

func newLayout(p *Program) (*layout, error) {
	l := &layout{views: p.Views, sealed: p.Sealed, closed: map[string]bool{}, frozen: map[string]bool{}}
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
		if err := l.addWritableEntries(root); err != nil {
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
	// The program may itself have made a symbolic link in a writable folder, in an earlier run. So a granted path
	// that passes through such a link must not end outside the writable folders.
	viaWritableLink := func(r route) bool {
		return !hostfs.WithinClean(r.end, writable...) && slices.ContainsFunc(r.links, func(link string) bool { return hostfs.WithinClean(link, writable...) })
	}
	resolve := func(path string) (string, error) {
		r := trace(path)
		if r.err == nil && viaWritableLink(r) {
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
		// nearest is the innermost protected path that contains the granted folder.
		var nearest Protected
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
	if p.Sealed {
		system = sealedFiles
	}
	for _, path := range system {
		// Only the system paths that everyone may read are opened, so a program that root runs gets no more
		// than another user's.
		if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 {
			l.system = append(l.system, trace(path).end)
		}
	}
	if len(p.Argv) > 0 {
		if r := trace(p.Argv[0]); r.err == nil && !viaWritableLink(r) && !isFolder(r.end) {
			l.system = append(l.system, r.end)
		}
	}
	return nil
}

// protect guards the protected path p, which r resolves, and each folder and link on the way to it.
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

// rules returns the Landlock rules for the paths that the program may use.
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

// supervisorRules returns the Landlock rules for the file systems that the supervisor mounts: /proc and the
// views. The real folder behind a view gets no rule, so that the view is the only way to it.
func (l *layout) supervisorRules(handled uint64) map[string]uint64 {
	if l.sealed {
		return nil
	}
	rules := map[string]uint64{"/proc": accessRead | unix.LANDLOCK_ACCESS_FS_READ_DIR}
	for _, v := range l.views {
		rules[v.Path] = accessBrowse
		if v.Write {
			rules[v.Path] = accessWork & handled
		}
	}
	return rules
}

// mounts returns the mounts that the supervisor is to make. It leaves out a mount whose effect the mount of an
// enclosing folder already has.
func (l *layout) mounts() []supervisor.Mount {
	all := slices.Clone(l.entries)
	add := func(kind supervisor.Kind, paths ...string) {
		for _, path := range paths {
			if _, err := os.Stat(path); err == nil || kind.IsView() {
				all = append(all, supervisor.Mount{Path: path, Kind: kind})
			}
		}
	}
	for _, v := range l.views {
		if v.Write {
			add(supervisor.WritableView, v.Path)
		} else {
			add(supervisor.ReadOnlyView, v.Path)
		}
	}
	for _, root := range l.write {
		if l.frozen[root] {
			add(supervisor.Frozen, root)
		} else {
			add(supervisor.Writable, root)
		}
	}
	add(supervisor.Writable, l.own...)
	add(supervisor.Visible, l.read...)
	add(supervisor.Device, devices...)
	add(supervisor.Hidden, l.hidden...)
	slices.SortFunc(all, func(a, b supervisor.Mount) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})

	var kept []supervisor.Mount
	for _, m := range slices.Compact(all) {
		// around is the kind of the innermost mount so far that contains m.Path.
		around := supervisor.Visible
		for _, k := range kept {
			if hostfs.WithinClean(m.Path, k.Path) {
				around = k.Kind
			}
		}
		needed := true
		switch m.Kind {
		case supervisor.Writable:
			needed = around != supervisor.Writable
		case supervisor.Hidden:
			needed = around != supervisor.Hidden && !around.IsView()
		case supervisor.Visible:
			needed = around == supervisor.Hidden || around.IsView()
		case supervisor.Frozen:
			needed = around != supervisor.Visible && around != supervisor.Frozen
		case supervisor.WritableView, supervisor.ReadOnlyView, supervisor.Device:
		}
		if needed {
			kept = append(kept, m)
		}
	}
	return kept
}

// A route records the folders and links that the kernel passes through to resolve a path.
type route struct {
	// end is the path with its links resolved. If the path does not exist, end stops at the first name that is
	// missing.
	end string
	// steps lists the folders and links that come before end.
	steps []string
	links []string
	// err says why the path could not be resolved to its last name, or is nil.
	err error
}

func trace(path string) route {
	const maxLinks = 40
	r := route{end: "/"}
	for names := strings.Split(path, "/"); len(names) > 0; {
		dir := r.end
		r.end, names = filepath.Join(dir, names[0]), names[1:]
		target, err := os.Readlink(r.end)
		switch {
		case errors.Is(err, unix.EINVAL):
			// EINVAL from readlink means that the name exists and is not a link.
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
