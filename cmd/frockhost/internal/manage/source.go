package manage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// A source is a place that a package is added from.
type source interface {
	// bring puts the package where the composition can name it, and lists it in the addition's draft.
	bring(ctx context.Context, a *addition) error
}

// classify returns the source that the request names.
func (a *addition) classify() (source, error) {
	written := strings.TrimSpace(a.request.Source)
	scheme, _, _ := strings.Cut(written, ":")
	switch {
	case len(a.request.Command) > 0:
		return a.commandSource(a.request.Command)
	case a.request.Package != nil:
		return registrySource{*a.request.Package}, nil
	case install.IsSource(written):
		return parseRegistry(written)
	case written == "":
		return nil, usagef("the source is empty")
	case scheme == "builtin", scheme == "oci", strings.HasPrefix(scheme, "git+"):
		return namedSource(written), nil
	case strings.EqualFold(scheme, "https"), strings.EqualFold(scheme, "http"):
		return parseRemote(written)
	}
	switch info, err := os.Stat(written); {
	case err != nil:
		return nil, unknownSource(written)
	case info.IsDir():
		return folderSource(written), nil
	case filepath.Base(written) == manifest.FileName:
		return folderSource(filepath.Dir(written)), nil
	}
	return a.commandSource([]string{realPath(written)})
}

// A namedSource is a builtin, or a package in a registry or a git repository. Pinning fetches it.
type namedSource string

func (s namedSource) bring(_ context.Context, a *addition) error {
	identity, written := string(s), string(s)
	if !strings.HasPrefix(written, "builtin:") {
		ref, err := composition.ParseFetched(written)
		if err != nil {
			return UsageError{err}
		}
		identity, written = ref.Identity(), ref.At(ref.Ref)
	}
	if a.request.ID != "" {
		return errOwnID
	}
	for _, m := range a.saved.File().Members() {
		if m.Source == identity {
			return a.listedError(m)
		}
	}
	return a.list(written, idFrom(path.Base(identity)), "")
}

var errOwnID = usagef("--id is for a server that is being wrapped, and this package has an id of its own; to rename its tools, use --prefix")

// A folderSource is a package's folder. A server in it is wrapped again only if its manifest has to change.
type folderSource string

func (s folderSource) bring(ctx context.Context, a *addition) error {
	dir := string(s)
	if listed, ok := a.saved.InFolder(dir); ok {
		return a.listedError(listed)
	}
	m, err := manifest.Load(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return usagef("%s has no %s, so it is no package yet.\nFor an MCP server, add the file that starts it, or run: frockhost wrap DIR --id ID --add -- COMMAND\n"+
			"For a plugin of your own, see: frockhost new --help", dir, manifest.FileName)
	} else if err != nil {
		return err
	}
	id, isServer := a.idOr(m.ID), m.Runtime.Kind == manifest.RuntimeMCP
	if id != m.ID && !isServer {
		return errOwnID
	}
	if err := checkID(a.saved.File(), id, ""); err != nil {
		return err
	}
	if err := a.list(a.saved.SourceOf(dir), id, m.Runtime.URL); err != nil {
		return err
	}
	unasked := slices.ContainsFunc(a.entry.Permissions(), func(p manifest.Permission) bool { return !slices.Contains(m.Permissions, p) })
	switch {
	case isServer && (unasked || id != m.ID || a.entry.WithSecrets || len(m.Tools) == 0 && !m.MCP.HasContent()):
		return a.wrap(ctx, scaffold.Server{Dir: dir, ID: id})
	case m.Runtime.IsRemote():
		defer a.entry.lendValues()()
		a.outcome.LoginHosts, err = a.logIn(ctx, &a.entry, dir, m)
	}
	return err
}

// A remoteSource is the address of a remote server.
type remoteSource struct{ address, defaultID string }

func parseRemote(address string) (source, error) {
	if advice := pageAdvice(address); advice != "" {
		return nil, usagef("%s", advice)
	}
	u, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	return remoteSource{u.String(), idFromAddress(u)}, nil
}

func (s remoteSource) bring(ctx context.Context, a *addition) error {
	return a.bringServer(ctx, s)
}

func (s remoteSource) name() string { return s.defaultID }

func (s remoteSource) url() string { return s.address }

func (s remoteSource) isIn(dir string) bool {
	m, err := manifest.Load(dir)
	return err == nil && m.Runtime.URL == s.address
}

func (s remoteSource) install(context.Context, *addition, string) (scaffold.Server, error) {
	return scaffold.Server{URL: s.address}, nil
}

// A serverSource is an MCP server that gets a folder of its own, servers/ID.
type serverSource interface {
	// name returns the default id.
	name() string
	// url returns the address of a remote server, or "".
	url() string
	// isIn reports whether dir was made for this server, in any version.
	isIn(dir string) bool
	// install fills the empty folder dir, and says how the server is started.
	install(ctx context.Context, a *addition, dir string) (scaffold.Server, error)
}

// bringServer installs a server in a staged folder, and wraps it.
func (a *addition) bringServer(ctx context.Context, s serverSource) error {
	id := a.idOr(s.name())
	dir := a.serverFolder(id)
	if err := a.checkUnlisted(s, dir); err != nil {
		return err
	}
	if err := checkID(a.saved.File(), id, ""); err != nil {
		return err
	}
	if err := checkVacant(a.saved, dir); err != nil {
		return err
	}
	if err := a.list(a.saved.SourceOf(dir), id, s.url()); err != nil {
		return err
	}
	staged, err := a.stage("server")
	if err != nil {
		return err
	}
	server, err := s.install(ctx, a, staged)
	if err != nil {
		return err
	}
	server.Dir, server.ID, a.staged = staged, id, staged
	return a.wrap(ctx, server)
}

// checkUnlisted refuses a server that is listed already, unless the request gives it a second id.
func (a *addition) checkUnlisted(s serverSource, dir string) error {
	listed, _ := a.saved.InFolder(dir)
	for _, m := range a.saved.File().Members() {
		if m.Dir != "" && (a.request.ID == "" || m.Source == listed.Source) && s.isIn(m.Dir) {
			err := a.listedError(m)
			err.Advice += "\nTo add it a second time, with other settings, give it another --id."
			return err
		}
	}
	if listed.Source != "" {
		return fmt.Errorf("%s: another package has the folder %s; choose another id with --id", listed.Position, dir)
	}
	return nil
}

// checkVacant refuses a server's folder that holds files and is not listed, as "frockhost remove" leaves one. The files
// may be the user's, so they are not overwritten. Nor are they taken for the server that was asked for, since a folder
// that is not listed is not protected, and a package or a pull request may have put anything there.
func checkVacant(doc *edit.Document, dir string) error {
	if entries, err := os.ReadDir(dir); len(entries) == 0 && (err == nil || !exists(dir)) {
		return nil
	}
	source := doc.SourceOf(dir)
	return fmt.Errorf("%s exists, and is not listed.\nDelete it, or choose another id with --id. If you trust what it holds, list it with: frockhost add %s",
		source, text.ShellWord(source))
}

func (a *addition) listedError(m composition.Member) *ListedError {
	advice := "To change what it is given, edit its entry and run: frockhost lock"
	lock, _ := composition.LoadLock(a.saved.File().LockPath()) // Without a lock, only the second piece of advice is lost.
	_, notInstalled := install.MadeFor(m.Dir)
	if pin, ok := lock.Find(m.Source); ok && (m.IsFetched() || m.Dir != "" && notInstalled == nil) {
		advice += "\nFor a newer version, run: frockhost update " + pin.ID
	}
	return &ListedError{Entry: m, Advice: advice}
}
