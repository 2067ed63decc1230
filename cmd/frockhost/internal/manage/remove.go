package manage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
)

// A Removal describes a package that has been removed, and what is left of it.
type Removal struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	// Changes say how the lock has changed. There are none if the package was not pinned.
	Changes []string `json:"changes"`
	// Folder is the package's folder, if it has one that exists.
	Folder string `json:"folder,omitempty"`
	// UnusedSecrets names the secrets that only this package used. They stay declared.
	UnusedSecrets []string       `json:"unusedSecrets"`
	Warnings      []host.Warning `json:"warnings"`

	// IsServerFolder is true if Folder is where Add installs a server with this id.
	IsServerFolder bool `json:"-"`
	// IsRemote is true for a remote server, which may have a login.
	IsRemote bool `json:"-"`
}

// Remove takes a package out of the composition and the lock. name is its id or its source. The package is never built
// or started, so it may be broken, unpinned or gone. If Remove fails, nothing has changed.
//
// Remove deletes no folder and no data. Even a folder that Add made may hold the user's edits to the manifest, or
// serve another composition.
func (p Project) Remove(ctx context.Context, name string) (removal *Removal, err error) {
	if _, err := composition.Load(p.File); err != nil { // The editor would start a new composition in place of a missing one.
		return nil, err
	}
	err = p.Change(ctx, func(c *Change) (err error) {
		removal, err = c.remove(ctx, name)
		return err
	})
	return removal, err
}

func (c *Change) remove(ctx context.Context, name string) (*Removal, error) {
	doc, err := edit.Open(c.File)
	if err != nil {
		return nil, err
	}
	lock, err := composition.LoadLock(doc.File().LockPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := listedIn(doc.File(), lock)
	i, err := findListed(all, name)
	if err != nil {
		return nil, err
	}
	gone, rest := all[i], slices.Concat(all[:i], all[i+1:])
	if err := checkUnneeded(gone, rest); err != nil {
		return nil, err
	}
	if err := doc.Remove(gone.Source); err != nil {
		return nil, err
	}

	report := &host.LockReport{}
	if lock == nil {
		err = doc.Save() // A project that has never been locked gets no lock now.
	} else {
		report, err = host.Amend(ctx, c.File, host.Amendment{Draft: doc}, c.Options)
	}
	if err != nil {
		return nil, err
	}
	r := &Removal{
		ID: gone.id(), Source: gone.Source, Changes: report.Changes, UnusedSecrets: unusedSecrets(gone, doc.File()),
		Warnings: append(report.Warnings, leftDangling(gone, rest, doc.File(), report.Warnings)...),
		IsRemote: gone.pin.URL != "" || gone.declared.Runtime.IsRemote(),
	}
	if gone.Dir != "" && exists(gone.Dir) {
		r.Folder, r.IsServerFolder = gone.Dir, realPath(gone.Dir) == realPath(c.serverFolder(r.ID))
	}
	return r, nil
}

// checkUnneeded refuses to remove a package that others depend on. [host.Amend] checks that too, but only if it can
// find the code of every other package.
func checkUnneeded(gone listedPackage, rest []listedPackage) error {
	var dependents []string
	for _, other := range rest {
		if other.id() == gone.id() {
			return nil
		}
		if _, ok := other.declared.Dependencies[gone.id()]; ok {
			dependents = append(dependents, other.id())
		}
	}
	if dependents == nil {
		return nil
	}
	names := strings.Join(dependents, ", ")
	return fmt.Errorf("%s is not removed, since it is a dependency of %s\nFirst remove %[2]s, or take the dependency out of the manifest", gone.id(), names)
}

// leftDangling warns of the policy rules and the checks in file that were only for the tools of the removed package.
// It leaves out a rule that one of the lock's warnings names already. Those are silent while any package is broken.
func leftDangling(gone listedPackage, rest []listedPackage, file *composition.File, given []host.Warning) (warnings []host.Warning) {
	lost, remaining := gone.tools(), []string{}
	for _, other := range rest {
		remaining = append(remaining, other.tools()...)
	}
	isDangling := func(pattern string) bool {
		matches := func(tool string) bool { return composition.Matches(pattern, tool) }
		return pattern != "*" && slices.ContainsFunc(lost, matches) && !slices.ContainsFunc(remaining, matches)
	}
	for _, rule := range file.Policy().Rules {
		subject := fmt.Sprintf("the policy rule for %q at %s", rule.Tool, rule.Position)
		if isDangling(rule.Tool) && !slices.ContainsFunc(given, func(w host.Warning) bool { return strings.HasPrefix(w.Message, subject) }) {
			warnings = append(warnings, host.Warning{Message: subject + " matches no tool", Diagnostics: []string{"It was for " + gone.id() + ", so it can go too."}})
		}
	}
	for _, check := range file.Checks() {
		if isDangling(check.Call) {
			warnings = append(warnings, host.Warning{
				Message:     fmt.Sprintf("the check at %s calls %s, which was a tool of %s", check.Position, check.Call, gone.id()),
				Diagnostics: []string{"Delete the check, or verify will fail."},
			})
		}
	}
	return warnings
}

// unusedSecrets returns the secrets of the removed package that nothing in file uses.
func unusedSecrets(gone listedPackage, file *composition.File) []string {
	model := file.Agent().Model
	used := model.SecretNames()
	for _, m := range file.Members() {
		used = append(used, m.Grants.SecretNames()...)
	}
	return slices.DeleteFunc(gone.Grants.SecretNames(), func(name string) bool { return slices.Contains(used, name) })
}
