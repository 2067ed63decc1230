package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// A plan says how one entry becomes a package.
type plan struct {
	*survey
	entry   clientconfig.Entry
	request manage.Request
	// base is the folder that the client starts the server in.
	base string
	// listed, if set, is the package that the plan is being compared with. It decides what the environment otherwise
	// would, so that the comparison comes out the same on every machine.
	listed *composition.Member
	// origins says where the client gets the value of each secret that is not a literal in the entry.
	origins map[string]origin
	// counterparts maps a secret's name to the variable that the listed package reads in its place.
	counterparts map[string]string
	// hasLocalDatabase is set if the entry spells out the URL of a database on this machine.
	hasLocalDatabase bool
	questions        []question
	notes            []string
	// leftOut has a sentence for each of the entry's variables that its package does not get.
	leftOut []string
}

// A question asks the user for authority that an entry does not get by itself.
type question struct {
	// wish completes "the server wants to".
	wish  string
	grant edit.Needs
	// essential is set if the server is not to be imported without a yes.
	essential bool
}

func (p *plan) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

func (p *plan) ask(q question) {
	if !slices.ContainsFunc(p.questions, func(other question) bool { return other.wish == q.wish }) {
		p.questions = append(p.questions, q)
	}
}

// plan works out the request for an entry. Its error is the reason why the entry is skipped.
func (s *survey) plan(e clientconfig.Entry, id string, listed *composition.Member) (*plan, error) {
	p := &plan{survey: s, entry: e, listed: listed, base: s.file.Workspace, origins: map[string]origin{}, counterparts: map[string]string{}}
	p.request = manage.Request{ID: id, AutoPrefix: true, Tools: manage.ToolChoice{Only: e.Include, Except: e.Exclude}}
	if e.Kind == clientconfig.Remote {
		return p, p.planRemote()
	}
	return p, p.planLocal()
}

func (p *plan) planRemote() (err error) {
	r := &p.request
	address, sent, err := p.expandNow(p.entry.Target)
	if err != nil {
		return err
	}
	u, err := url.Parse(address)
	if len(credential.InURL(address)) > 0 || err == nil && u.User != nil {
		return errCredentialInAddress
	} else if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("its address is not of the form https://HOST/PATH")
	}
	r.Source = u.String()
	r.Headers, err = p.expandAll(p.entry.Headers)
	if err != nil {
		return err
	}
	p.hideCredentials(true)
	if sent = append(sent, p.usersVariables()...); len(sent) > 0 {
		p.ask(question{wish: fmt.Sprintf("send %s to %s", strings.Join(sent, ", "), u.Host), essential: true})
	}
	return nil
}

var errCredentialInAddress = errors.New("its address has a credential in it, and an address is written into the manifest and the lock; " +
	"add the server without that, and log in or give it with --header")

func (p *plan) planLocal() (err error) {
	r := &p.request
	if p.entry.Dir != "" {
		p.base, err = p.pathOf(p.file.Workspace, p.entry.Dir)
	}
	if err := cmp.Or(err, p.planProgram()); err != nil {
		return err
	}
	for _, arg := range p.entry.Args {
		expanded, err := p.expand(arg)
		if err != nil {
			return err
		}
		r.Args = append(r.Args, expanded)
	}
	r.Env, err = p.expandAll(p.entry.Env)
	if err := cmp.Or(err, p.planEnvFile(), p.checkNames()); err != nil {
		return err
	}
	p.tidyEnv()
	p.hideCredentials(slices.ContainsFunc(p.databases(), func(host string) bool { return !isLoopback(host) }))
	p.planPaths()
	return p.planNetwork()
}

// texts returns the server's arguments and the values of its variables.
func (p *plan) texts() []string {
	texts := slices.Clone(p.request.Args)
	for _, name := range slices.Sorted(maps.Keys(p.request.Env)) {
		texts = append(texts, p.request.Env[name])
	}
	return texts
}

// planProgram says what is to run.
func (p *plan) planProgram() error {
	e := p.entry
	if e.Kind == clientconfig.Package {
		p.request.Package = &e.Package
		return nil
	}
	path, err := p.pathOf(p.base, e.Target)
	if err != nil {
		return err
	}
	onPath, _ := exec.LookPath(filepath.Base(e.Target)) // A program that is not on the PATH gives "".
	if e.Kind == clientconfig.Program && filepath.Base(e.Target) == e.Target {
		path = onPath
	}
	if e.Kind == clientconfig.Script && !exists(path) {
		path += ".js" // Node.js tries this too.
	}
	p.request.Command = append(slices.Clone(e.Interpreter), path)
	switch info, err := os.Stat(path); {
	case p.listed != nil: // The package has its own copy, so the file need not be on this machine.
		return nil
	case err != nil:
		return fmt.Errorf("%s is not on this machine", credential.Hide(strings.Fields(e.Target + " ?")[0]))
	case info.IsDir():
		return errors.New("it names a folder to run; name the file that starts the server")
	}
	folder, err := manage.FolderOf(p.request.Command)
	if err == nil && !p.holds(folder) && path != onPath {
		p.ask(question{wish: "have its code copied from " + folder + ", which is not within the project", essential: true})
	}
	return err
}

// pathOf returns the absolute path that a text of the entry names.
func (p *plan) pathOf(base, text string) (string, error) {
	path, _, err := p.expandNow(text)
	return hostfs.Absolute(base, withHome(path)), err
}

var (
	shellVariable = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// hostsVariable matches the variables that the host sets, for the places and the proxy that a confined server has.
	hostsVariable = regexp.MustCompile(`(?i)^(PATH|HOME|TMPDIR|TEMP|TMP|USERPROFILE|(LOCAL)?APPDATA|SYSTEMROOT|PROGRAMFILES|NODE_PATH|(HTTPS?|NO|ALL)_PROXY)$`)
)

const (
	memoryServer   = "@modelcontextprotocol/server-memory"
	memoryVariable = "MEMORY_FILE_PATH"
)

// checkNames refuses an entry with a variable that cannot be passed on, since the server may not work without it.
func (p *plan) checkNames() error {
	for _, name := range slices.Sorted(maps.Keys(p.request.Env)) {
		if !composition.IsVariableName(name) {
			before, _, _ := strings.Cut(name, "=") // What follows may be a credential.
			return fmt.Errorf("its variable %q cannot be passed on, since a name has no space and no =; rename it", credential.Hide(before))
		}
	}
	return nil
}

// tidyEnv drops the variables that would break a confined server, and adds the one that the memory server cannot do
// without: by default it writes into its own code, which is pinned.
func (p *plan) tidyEnv() {
	env := p.request.Env
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if hostsVariable.MatchString(name) {
			delete(env, name)
			p.leftOut = append(p.leftOut, name+" is left out, since the host sets it for a confined server")
		}
	}
	if p.entry.Package.Name != memoryServer {
		return
	}
	p.request.Scope = composition.ScopePrincipal // Two processes would overwrite each other's changes.
	if file := env[memoryVariable]; !filepath.IsAbs(file) && !strings.Contains(file, "${") {
		p.notef("what it has remembered under npx is not carried over, and stays in ~/.npm/_npx/*/node_modules/%s/dist; "+
			"to use that, move the file to a folder in the project, name it in %s, and grant that folder for writing", memoryServer, memoryVariable)
	}
	env[memoryVariable] = cmp.Or(env[memoryVariable], "${home}/memory.jsonl")
}
