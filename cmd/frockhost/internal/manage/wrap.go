package manage

import (
	"context"
	"errors"
	"os"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/scaffold"
)

// A WrapRequest asks for the manifest of an installed or remote MCP server to be written.
type WrapRequest struct {
	Server scaffold.Server
	Settings
	// Save puts the server and its settings into the composition.
	Save bool
}

// A WrapOutcome is the result of [Project.Wrap].
type WrapOutcome struct {
	*Wrapped
	// Listed is true if the composition had an entry for the server already, and Created if there was no composition.
	Listed, Created bool
	// Edits give the server its settings. They have been made if the request had Save.
	Edits []edit.Edit
	// Entry holds the lines that list the server under "packages:".
	Entry []string
	// LoginHosts are the hosts that the entry grants only because the server's login led to them.
	LoginHosts []string
	Unset      []Unset
}

// Wrap tries a server, and only then writes its manifest. It does not lock.
func (p Project) Wrap(ctx context.Context, r WrapRequest) (outcome *WrapOutcome, err error) {
	if err := checkSpelling(r.Server.ID); err != nil {
		return nil, err
	}
	work := func(c *Change) (err error) {
		outcome, err = c.wrap(ctx, r)
		return err
	}
	if r.Save || r.Server.URL != "" {
		err = p.Change(ctx, work)
	} else {
		// Writing a manifest needs no project, and the user may be in the server's own folder, which must get no state.
		err = (&Change{Project: p}).run(work)
	}
	return outcome, err
}

func (c *Change) wrap(ctx context.Context, r WrapRequest) (*WrapOutcome, error) {
	e, d, err := c.planWrap(r)
	if err != nil {
		return nil, err
	}
	if _, err := c.makeFolders(e.Needs); err != nil {
		return nil, err
	}
	out := &WrapOutcome{Listed: e.listed != "", Created: e.doc.IsNew()}
	out.Wrapped, out.LoginHosts, err = c.wrapEntry(ctx, e, r.Server.Dir, d)
	if err != nil {
		return nil, withStartAdvice(err, d, "give them with --arg, --env, --read, --http and --tcp")
	}
	out.Edits, out.Entry, out.Unset = e.doc.Edits(), e.doc.Entry(e.asPackage()), e.unset()
	if r.Save {
		err = e.doc.Save()
	}
	return out, err
}

// planWrap checks a request, and drafts the server's entry and its manifest.
func (c *Change) planWrap(r WrapRequest) (*entry, draft, error) {
	server := r.Server
	if err := c.checkServer(server); err != nil {
		return nil, draft{}, err
	}
	settings, err := r.reaching(server.URL)
	if err != nil {
		return nil, draft{}, err
	}
	server.Permissions = settings.Permissions()
	d, err := draftOf(server)
	if err != nil {
		return nil, draft{}, asUsage(err)
	}
	saved, err := edit.Open(c.File)
	if err != nil {
		return nil, draft{}, err
	}
	listed, _ := saved.InFolder(server.Dir)
	e := &entry{Settings: settings.WithoutCredentials(Naming{ID: d.ID, Declared: saved.File().Secrets()}), source: saved.SourceOf(server.Dir), listed: listed.Source}
	err = c.enter(e)
	if err == nil && r.Save {
		err = checkID(e.doc.File(), d.ID, e.member.Source)
	}
	return e, d, err
}

// checkServer checks what goes into a server's manifest, and makes the folder of a remote one.
func (c *Change) checkServer(s scaffold.Server) error {
	switch {
	case s.URL != "" && len(s.Command) > 0:
		return usagef("a server has either --url or a command: drop one")
	case s.URL != "":
		if _, err := parseAddress(s.URL); err != nil {
			return err
		}
		if err := c.MakeFolder(s.Dir); err != nil {
			return usagef("%s: %v", s.Dir, err)
		}
		return nil
	}
	if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
		return usagef("%s is not a folder; install the server in one first, or use: frockhost add", s.Dir)
	}
	return checkCommand(s.Command, s.Dir)
}

// wrapEntry writes the manifest of the entry's server, whose files are in dir, after any login that it needs.
func (c *Change) wrapEntry(ctx context.Context, e *entry, dir string, d draft) (_ *Wrapped, loginHosts []string, err error) {
	defer e.lendValues()()
	if d.Runtime.IsRemote() {
		loginHosts, err = c.logIn(ctx, e, dir, d.Manifest)
		if err != nil {
			return nil, nil, err
		}
	}
	wrapped, err := c.writeManifest(ctx, e.trial(dir), d)
	return wrapped, loginHosts, err
}

// withStartAdvice says how to give a server on this machine what it may have lacked in order to start.
func withStartAdvice(err error, d draft, how string) error {
	if mount, ok := errors.AsType[*host.MountError](err); ok && !d.Runtime.IsRemote() {
		for i := range mount.Failures {
			if f := &mount.Failures[i]; f.Phase != host.PhaseResolve {
				f.Diagnostics = append(f.Diagnostics, "If it needs arguments, variables, folders or a network in order to start, "+how+".")
			}
		}
	}
	return err
}
