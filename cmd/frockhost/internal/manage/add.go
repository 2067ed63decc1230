package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A Request asks for one package to be added.
type Request struct {
	// Source is anything that "frockhost add" takes. Paths are relative to the working directory.
	Source string
	// Command, in place of Source, starts a server on this machine: "node FILE", or the path of a program. The words
	// after those go before Args.
	Command []string
	// Package, in place of Source, is a server in npm or PyPI. It can say more than a source, such as which program to run.
	Package *install.Spec
	// ID names a server that is to be wrapped. The default comes from the source.
	ID     string
	Prefix string
	// AutoPrefix makes a prefix of the package's id, if there is no Prefix and another package has one of its names.
	AutoPrefix bool
	// Tools and Scope are for an MCP server.
	Tools ToolChoice
	Scope composition.Scope

	Plugin edit.PluginSettings
	Settings

	early *earlyInstall // early is set if [Project.AddAll] has begun to install the package.
}

// An Outcome describes a package that has been added.
type Outcome struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	// Source is the source as the composition spells it.
	Source string `json:"source"`
	Prefix string `json:"prefix,omitempty"`
	// Manifest is the path of the manifest, if the package is a folder.
	Manifest string `json:"manifest,omitempty"`
	// Tools holds the names of the tools, with the prefix.
	Tools       []string                `json:"tools"`
	Hooks       []manifest.Event        `json:"hooks"`
	Permissions []manifest.Permission   `json:"permissions"`
	Ungranted   []composition.Ungranted `json:"ungranted"`
	// Remedy, if some permission is not granted, gives the lines that would grant them all.
	Remedy *edit.Recipe `json:"remedy,omitempty"`
	// LoginHosts are the hosts that are granted only because the server's login led to them.
	LoginHosts []string `json:"loginHosts"`
	// Folders are the granted folders that did not exist, and have been made.
	Folders []string `json:"folders"`
	Unset   []Unset  `json:"unset"`
	// Notes are sentences for the user, such as what the lock does not pin.
	Notes []string `json:"notes"`
	// Warnings are those of the lock that concern this package.
	Warnings []host.Warning `json:"warnings"`

	// Declared is the manifest, if the package is a folder.
	Declared *manifest.Manifest `json:"-"`
}

// A ListedError says that the composition has the package already.
type ListedError struct {
	Entry composition.Member
	// Advice says what the user may have meant.
	Advice string
}

func (e *ListedError) Error() string {
	return fmt.Sprintf("%s is listed already, at %s\n%s", e.Entry.Source, e.Entry.Position, e.Advice)
}

// Add fetches or installs a package, lists it in the composition, and pins it in the lock. If it fails, nothing has
// changed.
func (p Project) Add(ctx context.Context, r Request) (outcome *Outcome, err error) {
	err = p.Change(ctx, func(c *Change) (err error) {
		outcome, err = c.add(ctx, r)
		return err
	})
	return outcome, err
}

// An addition is the state of one call to [Project.Add].
type addition struct {
	*Change
	request Request
	saved   *edit.Document // saved is the composition as it is on the disk.
	entry   entry
	outcome Outcome
	// wrappedHere is true if the addition has started a server on this machine, and written its manifest.
	wrappedHere bool
	// staged is the folder that holds a server's files until they are pinned. It is empty for any other package.
	staged string
}

func (c *Change) add(ctx context.Context, r Request) (_ *Outcome, err error) {
	if err := cmp.Or(checkSpelling(r.ID), checkConfig(r.Plugin.Config)); err != nil {
		return nil, err
	}
	a := &addition{Change: c, request: r, entry: entry{Settings: r.Settings, prefix: r.Prefix, scope: r.Scope, plugin: r.Plugin}}
	a.saved, err = edit.Open(c.File)
	if err != nil {
		return nil, err
	}
	from, err := a.classify()
	if err != nil {
		return nil, err
	}
	if err := from.bring(ctx, a); err != nil {
		return nil, err
	}
	if err := a.chooseTools(); err != nil {
		return nil, err
	}
	report, err := a.pin(ctx)
	if err != nil {
		return nil, err
	}
	return a.report(report), nil
}

// idOr returns the id that the request asks for, or else the default.
func (a *addition) idOr(name string) string { return cmp.Or(a.request.ID, name) }

// files returns the folder in which the package's files are now, or "" if it has none.
func (a *addition) files() string { return cmp.Or(a.staged, a.entry.member.Dir) }

func (a *addition) note(format string, args ...any) {
	a.outcome.Notes = append(a.outcome.Notes, fmt.Sprintf(format, args...))
}

// list drafts the entry of a package, and makes its granted folders. name is the package's id, or the best guess at
// it. address is empty unless the package is a remote server.
func (a *addition) list(source, name, address string) error {
	settings, err := a.entry.reaching(address)
	if err != nil {
		return err
	}
	a.entry.source, a.entry.Settings = source, settings.WithoutCredentials(Naming{ID: name, Declared: a.saved.File().Secrets()})
	if err := a.enter(&a.entry); err != nil {
		return err
	}
	a.outcome.Folders, err = a.makeFolders(a.entry.Needs)
	return err
}

// wrap writes the manifest of the server that has just been listed.
func (a *addition) wrap(ctx context.Context, server scaffold.Server) error {
	server.Permissions = a.entry.Permissions()
	d, err := draftOf(server)
	if err != nil {
		return err
	}
	a.wrappedHere = !d.Runtime.IsRemote()
	_, a.outcome.LoginHosts, err = a.wrapEntry(ctx, &a.entry, server.Dir, d)
	return withStartAdvice(err, d, "give arguments after --, and the rest with --env, --read, --http and --tcp")
}

// pin locks the new package, and saves the composition with the lock. It tries again where it can mend the failure.
func (a *addition) pin(ctx context.Context) (*host.LockReport, error) {
	e := &a.entry
	defer e.lendValues()()
	for {
		report, err := host.Amend(ctx, a.File, a.amendment(), a.Options)
		mount, ok := errors.AsType[*host.MountError](err)
		if !ok {
			return report, err
		}
		clash := slices.IndexFunc(mount.Failures, func(f host.Failure) bool { return composition.IsClash(f.Message) })
		switch {
		case clash >= 0 && a.request.AutoPrefix && e.prefix == "":
			e.prefix = prefixFor(mount.Failures[clash].Package)
			err = a.enter(e)
		case clash >= 0:
			return nil, clashError(mount.Failures[clash], e.prefix)
		case a.wrappedHere && !e.WithSecrets && dependsOnSecrets(e.member, mount):
			e.WithSecrets = true
			_, err = a.rewrap(ctx, e.trial(a.files()), scaffold.Server{})
		default:
			return nil, withDiagnostic(mount, lastWord(mount))
		}
		if err != nil {
			return nil, err
		}
	}
}

// lastWord ends the failures of a package that is not added. A package has a version once its manifest has been read.
// No flag is to blame for what fails before that, such as its download or its signature.
func lastWord(mount *host.MountError) string {
	if !slices.ContainsFunc(mount.Failures, func(f host.Failure) bool { return f.Version != "" }) {
		return "Nothing has been added."
	}
	return "Nothing has been added. Its entry comes from the flags, such as --config: see frockhost add --help"
}

// amendment pins the new package. A server that has been staged is pinned from there, and only then moved to its folder.
func (a *addition) amendment() host.Amendment {
	source := a.entry.member.Source
	if a.staged == "" {
		return host.Amendment{Draft: a.entry.doc, Pin: []string{source}}
	}
	return host.Amendment{
		Draft: arrival{replacement{a.entry.doc, a.Change, a.entry.member.Dir, a.staged}},
		Pin:   []string{source}, Staged: map[string]string{source: a.staged},
	}
}

// An arrival is a replacement that takes the place of no files, not even of those that have come during the install.
type arrival struct{ replacement }

func (a arrival) Save() error {
	if err := checkVacant(a.Document, a.path); err != nil {
		return err
	}
	return a.replacement.Save()
}

func prefixFor(id string) string { return text.Cut(id, 24) + "_" }

func clashError(f host.Failure, prefix string) error {
	if prefix != "" {
		return fmt.Errorf("%s\nChoose another --prefix than %s", f.Message, prefix)
	}
	return fmt.Errorf("%s\nTo keep their names apart, add it with: --prefix %s", f.Message, prefixFor(f.Package))
}

// withDiagnostic adds a last line to the failures of a package that did not mount. It leaves any other error as it is.
func withDiagnostic(err error, line string) error {
	if mount, ok := errors.AsType[*host.MountError](err); ok {
		last := &mount.Failures[len(mount.Failures)-1]
		last.Diagnostics = append(last.Diagnostics, line)
	}
	return err
}

func (a *addition) report(locked *host.LockReport) *Outcome {
	m, out := a.entry.member, &a.outcome
	lock, _ := composition.LoadLock(locked.Path) // The lock has just been written, and the package is added whatever follows.
	pin, _ := lock.Find(m.Source)
	out.ID, out.Version, out.Source, out.Prefix = cmp.Or(pin.ID, m.Source), pin.Version, a.entry.source, m.Prefix
	for _, name := range pin.Tools {
		if m.Registers(name) {
			out.Tools = append(out.Tools, m.Prefix+name)
		}
	}
	out.Hooks, out.Permissions, out.Ungranted, out.Unset = pin.Hooks, pin.Permissions, m.Grants.Lacks(pin.Permissions), a.entry.unset()
	out.Remedy = a.remedyFor(out.Ungranted)
	for _, w := range locked.Warnings {
		repeats := slices.ContainsFunc(out.Ungranted, func(u composition.Ungranted) bool { return u.Warning() == w.Message })
		if !repeats && (w.Package == "" || w.Package == pin.ID) {
			out.Warnings = append(out.Warnings, w)
		}
	}
	if m.Dir != "" {
		out.Manifest = filepath.Join(m.Dir, manifest.FileName)
		out.Declared, _ = manifest.Load(m.Dir) // The manifest has just been pinned.
	}
	out.Notes = append(out.Notes, exposures(m, out.Declared)...)
	return out
}

// remedyFor returns the lines that would give the saved package the permissions, or nil if there are none.
func (a *addition) remedyFor(lacking []composition.Ungranted) *edit.Recipe {
	if len(lacking) == 0 {
		return nil
	}
	doc, err := edit.Open(a.File)
	if err != nil {
		return nil // The package is added all the same, and the next command reports the file.
	}
	return new(doc.SketchFor(a.entry.member.Source, lacking))
}

// exposures says what the lock and the sandbox do not cover of a package. declared may be nil.
func exposures(m composition.Member, declared *manifest.Manifest) (notes []string) {
	if declared != nil && declared.Runtime.IsRemote() {
		notes = append(notes, "it runs at "+declared.Runtime.URL+", so its code is not pinned")
	} else if declared != nil {
		if interpreter := tree.Interpreter(declared.Runtime.Command, m.Dir); interpreter != "" {
			notes = append(notes, "its interpreter, "+interpreter+", is not pinned")
		}
	}
	for _, name := range m.Grants.ArgSecrets {
		notes = append(notes, "the secret "+name+" is on its command line, which other users of this machine can see; "+
			"if the server also reads it from a variable, prefer that")
	}
	return notes
}
