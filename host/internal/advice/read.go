package advice

import (
	"cmp"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/hostfs"
)

const (
	// maxExcerpt is how much of each end of an error is read.
	maxExcerpt = 8 << 10
	// maxMatches is how many times one wording is looked for in an error.
	maxMatches = 8
)

// A Failure is an error that a program has reported.
type Failure struct {
	Text string
	// Tool, ReadOnly and Arguments describe the call that failed, if there was one. Arguments is JSON.
	Tool      string
	ReadOnly  bool
	Arguments string
}

// A Layout is where a program runs.
type Layout struct {
	// Dir is the working directory.
	Dir string
	// Tree is the pinned copy of a server's files, and Argv its command.
	Tree string
	Argv []string
	// Own lists the program's home and temporary folders.
	Own []string
	// Confined is false if the kernel refuses the program nothing.
	Confined bool
}

// fileWordings match what programs say of a file that they could not use. Their groups are named: op is the operation,
// cause is the error, path and to are the paths, and own marks a refusal by the server itself.
var fileWordings = []*regexp.Regexp{
	// Node.js
	regexp.MustCompile(`\b(?P<cause>EACCES|EPERM|EROFS|ENOENT): [a-z -]+, (?P<op>\w+) '(?P<path>[^\n]+?)'(?: -> '(?P<to>[^\n]+?)')?(?:$|[^\w/.])`),
	// Python
	regexp.MustCompile(`\[(?P<cause>Errno (?:1|2|13|30))\] [A-Za-z -]+: (?:PosixPath\(|b)?(?:'(?P<path>[^\n']+)'|\\?"(?P<path>[^\n"\\]+)\\?")(?: -> '(?P<to>[^\n']+)')?`),
	// Go
	regexp.MustCompile(`\b(?P<op>rename) (?P<path>[^\s:]+) (?P<to>[^\s:]+): ` + strerror),
	regexp.MustCompile(`\b(?P<op>open|l?stat|mkdir|remove|unlink|chmod|chdir|truncate)(?:at)? (?P<path>\.{0,2}/[^\n:]*|[^\s:'"‘]+): ` + strerror),
	// C's perror, the usual commands, and Java
	regexp.MustCompile(`(?:(?P<op>create directory|open directory|create|remove|touch) )?(?:^|[\s'"‘])(?P<path>\.{0,2}/[^\s:'"’]*)['"’]?(?:: | \()` + strerror),
	// Servers that keep to a list of folders
	regexp.MustCompile(`(?P<own>outside allowed directories): (?P<path>[^\n]+?) not in\b`),
	regexp.MustCompile(`Cannot (?P<op>access directory) (?P<path>[^\n]+), skipping`),
	regexp.MustCompile(`(?i)\bpath (?P<own>not allowed): ['"]?(?P<path>/[^\s'"]*[^\s'".,])`),
	regexp.MustCompile(`(?i)\bpath ['"]?(?P<path>/[^\s'"]+)['"]? is (?P<own>outside|not within|not in)(?: of)?(?: the| an)? allowed`),
}

const strerror = `(?P<cause>(?i:permission denied|operation not permitted|read-only file system|no such file or directory))`

var (
	folderOps    = []string{"scandir", "opendir", "chdir", "open directory", "access directory"}
	newFolderOps = []string{"mkdir", "create directory"}
	writeOps     = []string{
		"mkdir", "create directory", "mkdtemp", "create", "touch", "rename", "remove", "unlink", "rmdir", "symlink", "link",
		"chmod", "utime", "truncate",
	}
	missingCauses  = []string{"enoent", "errno 2", "no such file or directory"}
	readOnlyCauses = []string{"erofs", "errno 30", "read-only file system"}

	// These match the names of tools such as write_file and listDirectory.
	writingTool = regexp.MustCompile(`(?i)(write|edit|create|make|move|rename|delete|remove|append|save)[_-]?(text[_-]?)?(file|dir|folder)`)
	folderTool  = regexp.MustCompile(`(?i)dir|folder|tree|(search|list|find)[_-]?files`)
	fileTool    = regexp.MustCompile(`(?i)file`)

	// SQLite's errors name no file, so a database is looked for in the error, the settings and the call's arguments.
	sqliteError  = regexp.MustCompile(`unable to open database|attempt to write a readonly database|SQLITE_CANTOPEN|SQLITE_READONLY`)
	databasePath = regexp.MustCompile(`(?:sqlite:///|file:)?([^\s'"=:]+\.(?:db|db3|sqlite|sqlite3))\b`)
)

// A mention is a path in an error, with what the error says of it.
type mention struct {
	path, op, cause string
	// own is set if the server refused the path itself, and moved if the error names two paths.
	own, moved bool
}

// ReadFiles returns the refusals of files that a program's error speaks of.
func (a *Adviser) ReadFiles(f Failure, at Layout) (refusals []Refusal) {
	text, request := excerpt(f.Text), a.settings()+"\n"+excerpt(f.Arguments)
	found := mentions(text)
	if sqliteError.MatchString(text) {
		for _, m := range databasePath.FindAllStringSubmatch(text+"\n"+request, maxMatches) {
			// A database is written through a journal beside it, and most servers open one for writing.
			found = append(found, mention{path: a.pathIn(m[1]), op: "create"})
		}
	}
	if len(found) == 0 && at.Confined {
		return a.guessFiles(f, text)
	}
	for _, m := range found {
		r, ok := m.refusal(f, at)
		// Python's errors do not say that a folder was to be made, but a longer path in the request does.
		if r.Write && r.Shape == "" && !r.InTree && strings.Contains(request, filepath.Base(r.Path)+"/") {
			r.Shape = NewFolder
		}
		if ok && (at.Confined || m.own) && !slices.Contains(refusals, r) {
			refusals = append(refusals, r)
		}
	}
	return refusals
}

// excerpt returns the two ends of a long text, where programs put the cause of a failure.
func excerpt(text string) string {
	if len(text) <= 2*maxExcerpt {
		return text
	}
	return text[:maxExcerpt] + "\n" + text[len(text)-maxExcerpt:]
}

// mentions returns the paths that text speaks of. A part of the text that one wording explains is not read again.
func mentions(text string) (found []mention) {
	for _, wording := range fileWordings {
		for _, match := range wording.FindAllStringSubmatch(text, maxMatches) {
			group := map[string]string{}
			for i, name := range wording.SubexpNames() {
				group[name] = cmp.Or(group[name], match[i])
			}
			m := mention{path: group["path"], op: group["op"], cause: strings.ToLower(group["cause"]), own: group["own"] != "", moved: group["to"] != ""}
			if m.op != "copyfile" && m.op != "symlink" {
				found = append(found, m)
			}
			if m.moved {
				m.path = group["to"]
				found = append(found, m)
			}
			text = strings.Replace(text, match[0], "\n", 1)
		}
	}
	return found
}

func (m mention) refusal(f Failure, at Layout) (Refusal, bool) {
	r := Refusal{Path: m.path, Missing: slices.Contains(missingCauses, m.cause), ByServer: m.own}
	// A bare word that is missing is most often the name of a program that was to be run.
	if !isPlain(m.path) || r.Missing && !strings.ContainsAny(m.path, "./") && m.op == "" {
		return r, false
	}
	if !filepath.IsAbs(r.Path) {
		r.Path = filepath.Join(at.Dir, r.Path)
	}
	r.Path = filepath.Clean(r.Path)
	writingCall := !f.ReadOnly && writingTool.MatchString(f.Tool)
	r.Write = m.moved || writingCall || slices.Contains(writeOps, m.op) || slices.Contains(readOnlyCauses, m.cause)
	r.Shape = m.shape(f.Tool, writingCall)
	if at.Tree != "" && hostfs.Within(r.Path, at.Tree) {
		return inTree(r, at), r.Write
	}
	return r, !hostfs.Within(r.Path, at.Own...)
}

func (m mention) shape(tool string, writingCall bool) Shape {
	switch {
	case slices.Contains(folderOps, m.op):
		return Folder
	case slices.Contains(newFolderOps, m.op), folderTool.MatchString(tool) && writingCall:
		return NewFolder
	case folderTool.MatchString(tool) && m.op != "open":
		return Folder
	case m.op == "open" && m.cause != "permission denied", fileTool.MatchString(tool): // Go opens folders too.
		return File
	}
	return ""
}

var (
	// variableUse matches the reading of a variable in JavaScript and Python.
	variableUse = regexp.MustCompile(`(?:process\.env\.|process\.env\[["']|environ\[["']|environ\.get\(["']|getenv\(["'])(\w{1,64})`)
	// placeVariable matches the name of a variable that says where a server keeps its data.
	placeVariable = regexp.MustCompile(`^[A-Z][A-Z0-9_]{0,60}_(FILE|PATH|DIR)$`)
	// withoutTemporarySuffix matches a file's name up to its first extension.
	withoutTemporarySuffix = regexp.MustCompile(`^\.?[^.]*(\.[^.]*)?`)
)

// inTree returns the refusal of a write into a server's own files. If the script that starts the server reads just one
// variable that names a place, that is taken to be the way to move the file.
func inTree(r Refusal, at Layout) Refusal {
	var variables []string
	for _, word := range at.Argv {
		if !hostfs.Within(hostfs.RealPath(word), at.Tree) {
			continue
		}
		script, _ := hostfs.ReadSmall(word, 1<<20) // A bundle that is larger reads too many variables to choose from.
		for _, use := range variableUse.FindAllSubmatch(script, -1) {
			if name := string(use[1]); placeVariable.MatchString(name) && !slices.Contains(variables, name) && len(variables) < 2 {
				variables = append(variables, name)
			}
		}
	}
	own := Refusal{Path: withoutTemporarySuffix.FindString(filepath.Base(r.Path)), Write: true, InTree: true}
	if len(variables) == 1 {
		own.Variable = variables[0]
	}
	return own
}

// hostWordings match what programs say of a name that they could not look up, or of a connection that they could not
// make. The first group is the host, and the second, if there is one, the port.
var hostWordings = []*regexp.Regexp{
	regexp.MustCompile(`(?:getaddrinfo (?:enotfound|eai_again)|\blookup|could not resolve host:|failed to resolve) '?([a-z0-9_.-]+)(?:'| on |:|\s|$)`),
	regexp.MustCompile(`(?:connect (?:econnrefused|eacces|eperm|enetunreach)|dial tcp) \[?([0-9a-f.:]+)\]?:(\d+)\b`),
	regexp.MustCompile(`connectionpool\(host='([a-z0-9_.-]+)', port=(\d+)\)`),
}

// ReadHosts returns the connections that a program's error speaks of. It is for systems on which the host cannot see
// them itself.
func ReadHosts(text string) (denials []egress.Denial) {
	text = strings.ToLower(excerpt(text))
	for _, wording := range hostWordings {
		for _, match := range wording.FindAllStringSubmatch(text, maxMatches) {
			target := egress.Target{Host: strings.TrimSuffix(match[1], ".")}
			if addr, err := netip.ParseAddr(target.Host); err == nil && addr.Is6() {
				target.Host = "[" + target.Host + "]"
			}
			var err error
			if len(match) > 2 {
				target, err = egress.ParseTarget(target.Host + ":" + match[2])
			}
			// A single word after "lookup" is seldom a host, and port 53 is the program's own search for a name server.
			if err == nil && target.Port != 53 && (target.Port != 0 || strings.Contains(target.Host, ".")) {
				denials = append(denials, egress.Denial{Target: target})
			}
		}
	}
	return denials
}
