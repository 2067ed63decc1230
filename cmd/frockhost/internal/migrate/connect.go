package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
)

// A Connection says what [Project.Connect] has done, and what is left to the user.
type Connection struct {
	// File is the client's file, and Entry is the name of frockhost's entry in it.
	File  string `json:"file"`
	Entry string `json:"entry"`
	// Written lists the files that have changed, and Backups the copies of those that existed.
	Written []string `json:"written"`
	Backups []string `json:"backups"`
	// Removed lists the entries that were taken out, and Unconfined those that a client still starts by itself.
	Removed    []Removal `json:"removed"`
	Unconfined []Holdout `json:"unconfined"`
	// Unset lists the variables that the client is to pass on, and that are not set here.
	Unset []Variable `json:"unset"`
	Notes []string   `json:"notes"`
}

// A Removal is an entry that a package stands for.
type Removal struct {
	Name string `json:"name"`
	File string `json:"file"`
	ID   string `json:"id"`
	// Notes name the entry's variables that the package does not get.
	Notes []string `json:"notes,omitempty"`
	Lack
}

func (p *plan) removal() Removal {
	r := Removal{p.entry.Name, p.file.Path, p.request.ID, p.leftOut, lackOf(p.ungranted())}
	r.findRemedy(p.saved, p.listed.Source)
	return r
}

// A Holdout is an entry that still runs outside frockhost.
type Holdout struct {
	Name   string `json:"name"`
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// A connector holds the state of one call to [Project.Connect].
type connector struct {
	Project
	Connection
	client *clientconfig.Client
	// replaced holds the plans of the entries that are taken out, and edited the files that may have changed.
	replaced []*plan
	edited   []*clientconfig.File
}

// Connect puts frockhost into a client's configuration of the project, and takes out the entries that the composition's
// packages stand for. If it fails, none of the client's files has changed.
func (p Project) Connect(ctx context.Context, client *clientconfig.Client) (*Connection, error) {
	file, err := composition.Load(p.File)
	if err != nil {
		return nil, err
	}
	c := &connector{Project: p, client: client, Connection: Connection{File: client.ProjectFile(p.Root)}}
	main, err := c.open(c.File)
	if err != nil {
		return nil, err
	}
	for _, path := range client.OlderFiles(p.Root) {
		if _, err := c.open(path); err != nil {
			c.Notes = append(c.Notes, "its servers, if it has any, still run unconfined: "+err.Error())
		}
	}
	c.Entry, err = main.Join(c.host(main, file))
	if err != nil {
		return nil, err
	}
	if err := c.takeOut(); err != nil {
		return nil, err
	}
	c.lookElsewhere()
	return &c.Connection, p.Change(ctx, c.save)
}

// open reads one of the project's files, and sorts its entries.
func (c *connector) open(path string) (*clientconfig.File, error) {
	if !hostfs.Within(hostfs.RealPath(path), hostfs.RealPath(c.Root)) {
		return nil, fmt.Errorf("%s is a link to a file outside the project, so it is not changed; put a copy in its place", path)
	}
	file, err := clientconfig.Open(path, c.Root)
	if err != nil {
		return nil, err
	}
	return file, c.sort(file)
}

// sort sorts a file's entries into those to take out and those that stay.
func (c *connector) sort(file *clientconfig.File) error {
	s, err := c.survey(file)
	if err != nil {
		return err
	}
	path := file.Path
	c.edited = append(c.edited, file)
	for _, e := range file.Entries {
		switch standing := s.judge(e); {
		case standing.isImported():
			c.replaced = append(c.replaced, standing.plan)
		case standing.skip != nil:
			c.holdOut(path, e, standing.skip.Error())
		case standing.differs != "":
			c.holdOut(path, e, standing.describeDifference())
		default:
			c.holdOut(path, e, "it has not been imported")
		}
	}
	return nil
}

func (c *connector) holdOut(path string, e clientconfig.Entry, reason string) {
	if e.Kind == clientconfig.Frockhost && slices.Contains(e.Args, "--no-sandbox") {
		reason = "it starts frockhost with --no-sandbox"
	} else if e.Kind == clientconfig.Frockhost {
		return
	}
	if !e.Disabled {
		c.Unconfined = append(c.Unconfined, Holdout{e.Name, path, reason})
	}
}

func (c *connector) takeOut() error {
	for _, p := range c.replaced {
		if err := p.file.Remove(p.entry); err != nil {
			return err
		}
		c.Removed = append(c.Removed, p.removal())
	}
	return nil
}

// lookElsewhere finds the entries in files that are not changed. It lists every entry that the user gives this client in
// all projects, and of other clients' entries those that a package stands for.
func (c *connector) lookElsewhere() {
	const byHand = "a package stands for it, but this file serves all your projects, so take it out yourself"
	for _, client := range clientconfig.Clients() {
		if client != c.client {
			c.lookIn(client.ProjectFile(c.Root), false, "a package stands for it; to take it out, run: frockhost connect "+client.Name)
		}
		for _, path := range client.UserFiles() {
			c.lookIn(path, client == c.client, byHand)
		}
	}
	for _, path := range clientconfig.DesktopFiles() {
		c.lookIn(path, false, byHand)
	}
}

func (c *connector) lookIn(path string, all bool, ifImported string) {
	file, err := clientconfig.Read(path, c.Root)
	var s *survey
	if err == nil {
		s, err = c.survey(file)
	}
	if err != nil && all && !errors.Is(err, fs.ErrNotExist) {
		c.Notes = append(c.Notes, "its servers, if it has any, still run unconfined: "+err.Error())
	}
	if err != nil || hostfs.RealPath(path) == hostfs.RealPath(c.File) {
		return
	}
	for _, e := range file.Entries {
		if s.judge(e).isImported() {
			c.holdOut(path, e, ifImported)
		} else if all {
			c.holdOut(path, e, "it is in your own settings, and has not been imported")
		}
	}
}

// host works out how the client is to supply each variable that the composition's secrets are read from.
func (c *connector) host(main *clientconfig.File, file *composition.File) clientconfig.Host {
	h := clientconfig.Host{Composition: c.composition(), Inputs: map[string]string{}}
	own, _ := main.Own(h.Composition)
	envFile := envFileOf(main, own)
	if envFile == "" {
		h.EnvFile, envFile = c.envFileToKeep()
	}
	inFile, _ := clientconfig.ReadEnvFile(envFile) // The client reports a file that it cannot read.
	for _, variable := range variablesOf(file) {
		v := c.describe(variable, main)
		passed, isPassed := own.Env[variable]
		// A clone lacks the envFile until its user writes one, and then only the entries tell what belongs in it.
		mayBeInFile := !exists(envFile) && !v.Literal && (own.EnvFile != "" || v.EnvFile != "")
		switch {
		case v.Input != "" && c.client == clientconfig.VSCode:
			h.Inputs[variable] = v.Input
		case envFile != "" && !isPassed && !c.isFromEnvironment(variable) && (inFile[variable] != "" || mayBeInFile):
			// A variable in env would override the envFile, even with nothing.
		default:
			h.Variables = append(h.Variables, variable)
			if os.Getenv(variable) == "" && (!isPassed || strings.Contains(passed, variable)) {
				c.Unset = append(c.Unset, v)
			}
		}
	}
	return h
}

func variablesOf(file *composition.File) []string {
	variables := map[string]bool{}
	for _, m := range file.Members() {
		for _, name := range m.Grants.SecretNames() {
			variables[file.Secrets()[name].Env] = true
		}
	}
	delete(variables, "") // A secret that is kept in a file has no variable.
	return slices.Sorted(maps.Keys(variables))
}

// describe says where the entries that are taken out got the value of a variable.
func (c *connector) describe(variable string, main *clientconfig.File) Variable {
	v := Variable{Name: variable}
	if stem, ok := strings.CutPrefix(variable, inputPrefix); ok {
		ids := main.Inputs()
		for _, p := range c.replaced {
			ids = append(ids, p.owners[variable].input)
		}
		v.Input = strings.ToLower(stem) // An input from another file gets an id that is made of its variable.
		for _, id := range ids {
			if originOf(clientconfig.Variable{Name: id, Input: true}).variable == variable {
				v.Input = id
			}
		}
		return v
	}
	for _, p := range c.replaced {
		if p.isSet(variable) && p.entry.EnvFile != "" && !p.spellsOut(variable) && !p.reads(variable) {
			v.EnvFile = c.spell(envFileOf(p.file, p.entry))
		}
		v.Literal = v.Literal || p.spellsOut(variable)
	}
	return v
}

func (c *connector) isFromEnvironment(variable string) bool {
	return slices.ContainsFunc(c.replaced, func(p *plan) bool { return p.reads(variable) })
}

// reads reports whether the entry refers to a variable of the client's environment.
func (p *plan) reads(variable string) bool {
	return slices.Contains(slices.Collect(maps.Values(p.origins)), origin{variable: variable})
}

// spellsOut reports whether the entry has, as a literal, the value that its package reads from a variable.
func (p *plan) spellsOut(variable string) bool {
	return slices.ContainsFunc(p.request.Secrets, func(s manage.Secret) bool {
		return s.Value != "" && p.origins[s.Name].file == "" && p.counterparts[s.Name] == variable
	})
}

// save backs up the files that have changed, and then writes them.
func (c *connector) save(change *manage.Change) error {
	for i, file := range c.edited {
		// Only the first file is frockhost's to add to. Another that was empty is not to be filled in.
		if !file.Changed() || i > 0 && len(file.Entries) == 0 {
			continue
		}
		content, err := file.Content()
		if err == nil {
			err = cmp.Or(file.CheckUntouched(), c.backUp(file), change.MakeFolder(filepath.Dir(file.Path)))
		}
		if err == nil {
			err = change.Write(file.Path, content)
		}
		if err != nil {
			return err
		}
		c.Written = append(c.Written, file.Path)
	}
	return nil
}

// backUp keeps a file as it was read, where only the user can read it. The copy's name comes from its content, so no
// later copy replaces one that holds a credential.
func (c *connector) backUp(file *clientconfig.File) error {
	if file.Original == nil {
		return nil
	}
	state := c.StateDir()
	dir := filepath.Join(state, "backups")
	path := filepath.Join(dir, fmt.Sprintf("%s-%.4x.json", c.client.Name, sha256.Sum256(file.Original)))
	c.Backups = append(c.Backups, path)
	if err := cmp.Or(statedir.Prepare(state), statedir.Prepare(dir)); err != nil {
		return err // Git might not ignore the copy.
	}
	return hostfs.WritePrivate(path, file.Original)
}
