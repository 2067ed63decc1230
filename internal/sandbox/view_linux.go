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

	"github.com/frockhost/frockhost/internal/sandbox/keeper"
	"github.com/frockhost/frockhost/internal/subpath"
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

// A view is the file system as one program gets it. Its paths hold no links,
// but for those that are themselves pinned.
type view struct {
	own, write, read []string // these hold inside hidden paths
	system           []string // readable, unless hidden
	guards           []keeper.Mount
	absent           []string // guarded paths that need a placeholder
	exposed          string   // a protected path that only a mount can protect
}

func newView(p *Program) (*view, error) {
	v := &view{}
	protected := make([]route, len(p.Protected))
	for i, guarded := range p.Protected {
		protected[i] = trace(guarded.Path)
	}
	if err := v.addGrants(p, protected); err != nil {
		return nil, err
	}
	for i, guarded := range p.Protected {
		if err := v.protect(guarded, protected[i]); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (v *view) addGrants(p *Program, protected []route) error {
	var writable []string
	for _, root := range p.Roots {
		if root.Write {
			writable = append(writable, trace(root.Path).end)
		}
	}
	// A link where the program can write may be its own work, from an earlier run.
	planted := func(r route) bool {
		return !subpath.WithinClean(r.end, writable...) && slices.ContainsFunc(r.links, func(link string) bool { return subpath.WithinClean(link, writable...) })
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
			if subpath.WithinClean(path, r.end) && (len(r.end) > len(nearest.Path) || r.end == nearest.Path && p.Protected[i].Hidden) {
				nearest = Protected{r.end, p.Protected[i].Hidden}
			}
		}
		switch {
		case nearest.Hidden && nearest.Path == path:
		case root.Write && (nearest.Path == "" || nearest.Hidden):
			v.write = append(v.write, path)
		default:
			v.read = append(v.read, path)
		}
	}
	for _, own := range p.Own {
		path, err := resolve(own)
		if err != nil {
			return err
		}
		v.own = append(v.own, path)
	}
	for _, read := range p.Read {
		if path, err := resolve(read); err == nil {
			v.read = append(v.read, path)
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
			v.system = append(v.system, trace(path).end)
		}
	}
	if len(p.Argv) > 0 {
		if r := trace(p.Argv[0]); r.err == nil && !planted(r) && !isFolder(r.end) {
			v.system = append(v.system, r.end)
		}
	}
	return nil
}

// protect guards the end of r, and each name that leads there.
func (v *view) protect(p Protected, r route) error {
	before := len(v.guards)
	for _, step := range r.steps {
		if v.canReplace(step) {
			v.guards = append(v.guards, keeper.Mount{Path: step, Kind: keeper.Pinned})
		}
	}
	guard := keeper.Mount{Path: r.end, Kind: keeper.ReadOnly}
	reachable := subpath.WithinClean(r.end, v.write...)
	if p.Hidden {
		guard.Kind = keeper.Hidden
		reachable = reachable || subpath.WithinClean(r.end, v.system...) || subpath.WithinClean(r.end, v.read...)
	}
	switch {
	case !reachable:
	case r.err == nil:
		v.guards = append(v.guards, guard)
	case errors.Is(r.err, fs.ErrNotExist):
		v.guards, v.absent = append(v.guards, guard), append(v.absent, r.end)
	case subpath.WithinClean(r.end, v.write...):
		return fmt.Errorf("cannot protect %s: %w", p.Path, r.err)
	}
	if len(v.guards) > before && v.exposed == "" {
		v.exposed = p.Path
	}
	return nil
}

func (v *view) canReplace(path string) bool {
	return subpath.WithinClean(filepath.Dir(path), v.write...)
}

// rules returns what Landlock allows.
func (v *view) rules() (rules []fileRule) {
	add := func(access uint64, paths ...string) {
		for _, path := range paths {
			rule := fileRule{path: path, access: access, optional: true}
			if !isFolder(path) {
				rule.access &= accessExecute | accessWrite
			}
			rules = append(rules, rule)
		}
	}
	add(accessWork, slices.Concat(v.own, v.write)...)
	add(accessBrowse, slices.Concat(v.read, v.system)...)
	add(accessRead|accessWrite, devices...)
	return rules
}

// mounts returns the keeper's list, without what another entry makes needless.
func (v *view) mounts() []keeper.Mount {
	all := slices.Clone(v.guards)
	add := func(kind keeper.Kind, paths []string) {
		for _, path := range paths {
			if _, err := os.Stat(path); err == nil {
				all = append(all, keeper.Mount{Path: path, Kind: kind})
			}
		}
	}
	add(keeper.Writable, slices.Concat(v.own, v.write))
	add(keeper.Visible, v.read)
	add(keeper.Device, devices)
	slices.SortFunc(all, func(a, b keeper.Mount) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})

	var kept []keeper.Mount
	for _, m := range slices.Compact(all) {
		around := keeper.Visible // what holds at m.Path so far
		for _, k := range kept {
			if k.Kind != keeper.Pinned && subpath.WithinClean(m.Path, k.Path) {
				around = k.Kind
			}
		}
		needed := true
		switch m.Kind {
		case keeper.Writable, keeper.Hidden:
			needed = around != m.Kind
		case keeper.Visible:
			needed = around == keeper.Hidden
		case keeper.Pinned, keeper.ReadOnly:
			needed = around == keeper.Writable
		case keeper.Device:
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
		case target == placeholder:
			r.err = unix.ENOENT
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
