package migrate

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
)

var (
	// beforePath matches what may come before a path in one word: a flag, or the scheme of a database in a file.
	beforePath = regexp.MustCompile(`^(--?[\w-]+=)?(sqlite:///|file://|file:)?`)
	// plainlyPath matches a word that can be nothing but a path.
	plainlyPath = regexp.MustCompile(`^(/|(\.\.?|~)([/\\]|$))`)
	drivePath   = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	pathName    = regexp.MustCompile(`(?i)(PATH|FILE|DIR|DIRECTORY|FOLDER|ROOT|CONFIG|CREDENTIALS)S?$`)
	// dataName and dataFile match the variables and the files that a server is likely to write.
	dataName = regexp.MustCompile(`(?i)(^|_)(MEMORY|DATA|DB|DATABASE|SQLITE|STORAGE|STORE|STATE|CACHE|OUTPUT|LOGS?)(_|$)`)
	dataFile = regexp.MustCompile(`(?i)\.(db|sqlite3?|duckdb|jsonl|log)$`)
)

// A mention is a word of the entry that may name a file or a folder.
type mention struct {
	// variable is the name of the variable that holds the word, or "" for an argument.
	variable string
	// before and name make up the word, and abs is where name leads.
	before, name, abs string
}

// planPaths grants the folders that the entry names, and respells its paths so that they hold in any clone.
func (p *plan) planPaths() {
	r := &p.request
	for i, arg := range r.Args {
		r.Args[i] = p.planPath("", arg)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		r.Env[name] = p.planPath(name, r.Env[name])
	}
	p.questions = slices.DeleteFunc(p.questions, func(q question) bool {
		return len(q.grant.Read) > 0 && hostfs.Within(hostfs.RealPath(q.grant.Read[0]), r.Read...)
	})
	if p.base != p.dir && p.entry.Dir != "" {
		p.notef("it starts in the composition's folder, and not in %s", p.spell(p.base))
	}
}

// planPath returns the word that the server is to get in place of word.
func (p *plan) planPath(variable, word string) string {
	m := mention{variable: variable, before: beforePath.FindString(word)}
	m.name = word[len(m.before):]
	m.abs = hostfs.Absolute(p.base, withHome(m.name))
	if m.name == "" || strings.Contains(m.name, "${") || strings.Contains(m.name, "://") {
		return word
	}
	if drivePath.MatchString(m.name) && !filepath.IsAbs(m.name) {
		p.notef("%s is a path on Windows, so nothing is granted for it", m.name)
		return word
	}
	plain := plainlyPath.MatchString(m.name) || pathName.MatchString(variable) && strings.ContainsAny(m.name, "./")
	info, err := os.Stat(m.abs)
	switch {
	case err != nil && !plain && !m.isData():
		return word
	case err != nil:
		return p.planMissing(m)
	case info.IsDir() && (plain || variable == "" || pathName.MatchString(variable)):
		p.planExisting(m, m.abs)
	case info.Mode().IsRegular() && (plain || strings.ContainsAny(m.name, "./")):
		p.planExisting(m, filepath.Dir(m.abs))
	default:
		return word
	}
	return p.respell(m)
}

func (m mention) isData() bool {
	return dataFile.MatchString(m.name) || dataName.MatchString(m.variable) && (pathName.MatchString(m.variable) || plainlyPath.MatchString(m.name))
}

// planExisting grants, or asks for, the folder that is or holds what the entry names.
func (p *plan) planExisting(m mention, folder string) {
	read := edit.Needs{Read: []string{folder}}
	switch shown := p.spell(folder); {
	case m.isData():
		// Without the grant the server would seem to have lost its data, so it is better left where it works.
		p.ask(question{wish: "write " + shown + ", for its data in " + p.spell(m.abs), grant: edit.Needs{Write: []string{folder}}, essential: true})
	case !p.holds(folder):
		p.ask(question{wish: "read " + hostfs.RealPath(folder) + ", which is outside the project", grant: read})
	case folder != m.abs:
		p.ask(question{wish: "read " + shown + ", for the file " + p.spell(m.abs), grant: read})
	default:
		p.grantRead(folder)
	}
}

func (p *plan) grantRead(folder string) {
	if !slices.Contains(p.request.Read, folder) {
		p.request.Read = append(p.request.Read, folder)
		p.notef("it may read %s; to let it write there too, give that grant access: write", p.spell(folder))
	}
}

// planMissing returns the word for a path that does not exist. Data that is yet to be written goes in the server's home,
// which needs no grant.
func (p *plan) planMissing(m mention) string {
	switch {
	case m.isData() && !strings.Contains(m.before, ":"):
		inHome := "${home}/" + path.Base(strings.ReplaceAll(m.name, `\`, "/"))
		p.notef("%s does not exist, so the server keeps that data in its own home, as %s", m.name, inHome)
		return m.before + inHome
	case m.variable == "" && p.holds(m.abs) && filepath.Ext(m.abs) == "":
		p.grantRead(m.abs)
	default:
		p.notef("%s does not exist, so nothing is granted for it", m.name)
	}
	return p.respell(m)
}

// respell returns a word that leads to the same place from the composition's folder. A variable gets an absolute path,
// since a server may take a relative one from the folder of its code.
func (p *plan) respell(m mention) string {
	switch {
	case m.variable == "" && p.base == p.dir && hostfs.Absolute(p.base, m.name) == m.abs && !filepath.IsAbs(m.name):
		return m.before + m.name
	case hostfs.Within(m.abs, p.Root):
		return m.before + strings.TrimSuffix("${dir}/"+strings.TrimPrefix(p.spell(m.abs), "./"), "/.")
	case filepath.IsAbs(m.name):
		return m.before + m.name
	}
	return m.before + m.abs
}

// withHome spells out a leading ~. A confined server would take it for its own home.
func withHome(path string) string {
	home, err := os.UserHomeDir()
	if err != nil || path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	return home + path[1:]
}
