package manage

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/manifest"
)

// Settings are what a package is to be given. A credential that they spell out is replaced by a secret.
type Settings struct {
	edit.Needs
	// Headers are for a remote server, whose host needs no other grant.
	Headers map[string]string
	// Secrets are declared with their variables, and one that the composition reads from elsewhere is refused. Any
	// other undeclared secret that the settings refer to is read from the variable of its name in capitals.
	Secrets []Secret
	// WithSecrets gives a server its secrets even while it first lists its tools.
	WithSecrets bool
}

func (s Settings) secretUse() host.SecretUse {
	if s.WithSecrets {
		return host.SecretsAtOnce
	}
	return host.SecretsIfNeeded
}

// An entry is a package in a draft of the composition.
type entry struct {
	Settings
	source, prefix string
	plugin         edit.PluginSettings
	tools          []string
	scope          composition.Scope
	// listed is the identity of the package if the saved composition lists it already.
	listed string

	// Change.enter sets the remaining fields.
	doc    *edit.Document
	member composition.Member
}

// enter drafts the composition with the entry in it. It starts from the saved file, so it can be called again.
func (c *Change) enter(e *entry) (err error) {
	e.doc, err = edit.Open(c.File)
	if err != nil {
		return err
	}
	for _, s := range e.Secrets {
		if err := e.doc.DeclareSecret(s.Name, s.Variable); err != nil {
			return asUsage(err)
		}
	}
	if e.listed != "" {
		e.member, err = e.doc.Grant(e.listed, e.Needs)
	} else {
		e.member, err = e.doc.Add(e.asPackage())
	}
	if err == nil {
		e.member, err = e.doc.Configure(e.member.Source, e.plugin)
	}
	if err == nil && (e.tools != nil || e.scope != composition.ScopeSession) {
		e.member, err = e.doc.Choose(e.member.Source, e.tools, e.scope)
	}
	return asUsage(err)
}

func (e *entry) asPackage() edit.Package {
	return edit.Package{Source: e.source, Prefix: e.prefix, Needs: e.Needs}
}

func (e *entry) trial(dir string) trial {
	return trial{doc: e.doc, entry: e.member, dir: dir, secrets: e.secretUse()}
}

func asUsage(err error) error {
	if errors.Is(err, edit.ErrNeeds) || errors.Is(err, scaffold.ErrIncomplete) {
		return UsageError{err}
	}
	return err
}

// checkSpelling refuses an id that no manifest can have. An empty id stands for the default.
func checkSpelling(id string) error {
	if id != "" && !manifest.ValidID(id) {
		return usagef("--id %q: use up to 64 lower-case letters, digits and hyphens, starting with a letter", id)
	}
	return nil
}

// checkID refuses an id that another package of the composition has. Only the lock knows the id of a fetched package.
func checkID(file *composition.File, id, source string) error {
	other, taken := scaffold.WithID(file, id, source)
	lock, _ := composition.LoadLock(file.LockPath()) // Locking reports a lock that cannot be read.
	for _, m := range file.Members() {
		if pin, _ := lock.Find(m.Source); m.IsFetched() && pin.ID == id {
			other, taken = m, true
		}
	}
	if taken {
		return fmt.Errorf("%s: %s already has the id %q; choose another with --id", other.Position, other.Source, id)
	}
	return nil
}

// makeFolders makes the granted folders that are missing, and returns them. Outside the project it makes only those
// that are to be written.
func (c *Change) makeFolders(needs edit.Needs) (made []string, _ error) {
	for i, dir := range slices.Concat(needs.Write, needs.Read) {
		switch {
		case exists(dir):
			continue
		case hostfs.IsFileName(dir):
			return nil, usagef("%s does not exist, and has the name of a file; grant the folder that is to hold it, or make it first", dir)
		case i >= len(needs.Write) && !c.holds(dir):
			return nil, usagef("--read %s: outside the project, name a folder that exists", dir)
		}
		if err := c.MakeFolder(dir); err != nil {
			return nil, usagef("the folder %s cannot be made: %v", dir, err)
		}
		made = append(made, dir)
	}
	return made, nil
}

// holds reports whether path is the composition's folder, or lies in it.
func (p Project) holds(path string) bool {
	return hostfs.Within(realPath(path), realPath(filepath.Dir(p.File)))
}

func realPath(path string) string {
	abs, _ := filepath.Abs(path) // Without a working directory, no later step can use the path either.
	return hostfs.RealPath(abs)
}
