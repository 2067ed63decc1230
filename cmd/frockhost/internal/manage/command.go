package manage

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

const wrapAdvice = "To pin a folder of your choice, run: frockhost wrap DIR --id ID --add -- COMMAND"

var (
	nodeProgram = regexp.MustCompile(`^node(js)?(\.exe)?$`)
	nodeScript  = regexp.MustCompile(`\.[cm]?js$`)
	// plainNodeOption matches the options of Node.js that load no file, and take no value as a word of its own.
	plainNodeOption = regexp.MustCompile(`^--(no-[a-z-]+|trace-[a-z-]+|enable-source-maps|use-[a-z]+-ca|` +
		`experimental-(strip-types|transform-types|sqlite|vm-modules|modules|fetch|websocket)|` +
		`(max-old-space-size|stack-size|disable-warning|dns-result-order|unhandled-rejections)=\S+)$`)
	// launcher matches the programs whose own file says nothing of the server that they run.
	launcher = regexp.MustCompile(`^(python[\d.]*|py|(ba|z|da)?sh|env|cmd|pwsh|powershell|npx|npm|pnpm|yarn|bunx?|deno|tsx|uvx?|pipx|` +
		`docker|podman|java|ruby|perl|php|go|cargo|dotnet|ssh|wsl)(\.exe|\.cmd)?$`)
)

// A localSource is a server that is on this machine already, and has no manifest.
type localSource struct {
	// interpreter holds the words before the file in the server's command. It is empty for a program.
	interpreter []string
	file        string // file is the real path of the script or the program.
	needs       *fileSet
}

// commandSource returns the source of the server that command starts. It moves the command's arguments to the entry.
func (a *addition) commandSource(command []string) (source, error) {
	s, args, err := parseCommand(command)
	a.entry.Args = slices.Concat(args, a.entry.Args)
	return s, err
}

// FolderOf returns the lowest folder that holds every file which adding a [Request.Command] would pin.
func FolderOf(command []string) (string, error) {
	s, _, err := parseCommand(command)
	if err != nil {
		return "", err
	}
	return s.needs.root, nil
}

// parseCommand returns the server that command starts, and its arguments.
func parseCommand(command []string) (s localSource, args []string, err error) {
	if nodeProgram.MatchString(filepath.Base(command[0])) {
		i := 1
		for i < len(command) && plainNodeOption.MatchString(command[i]) {
			i++
		}
		if i == len(command) || strings.HasPrefix(command[i], "-") {
			return s, nil, usagef("node is given no file, or an option that may load other code, so it is not clear what to pin.\n%s", wrapAdvice)
		}
		s.interpreter, command = append([]string{"node"}, command[1:i]...), command[i:]
	} else if launcher.MatchString(filepath.Base(command[0])) {
		return s, nil, usagef("%s runs other code, so it is not clear what to pin.\n%s", filepath.Base(command[0]), wrapAdvice)
	}
	err = s.find(command[0])
	return s, command[1:], err
}

// find sets the server's file from a word of its command, and works out what else it needs.
func (s *localSource) find(word string) error {
	path := word
	if s.interpreter != nil && !exists(path) {
		path += ".js" // Node.js tries this too.
	} else if found, err := exec.LookPath(path); err == nil && s.interpreter == nil {
		path = found
	}
	s.file = realPath(path)
	if info, err := os.Stat(s.file); err != nil || !info.Mode().IsRegular() {
		return usagef("there is no file %s", credential.Hide(word))
	}
	hashbang := tree.Interpreter([]string{filepath.Base(s.file)}, filepath.Dir(s.file))
	if s.interpreter == nil && (nodeScript.MatchString(s.file) || nodeProgram.MatchString(filepath.Base(hashbang))) {
		s.interpreter = []string{"node"}
	}
	if s.interpreter != nil {
		s.needs = nodeFiles(s.file)
		return nil
	}
	if _, err := exec.LookPath(s.file); err != nil {
		return usagef("%s is neither a package's folder, nor JavaScript, nor a program.\nFor a client's MCP file, run: frockhost import FILE\n%s", word, wrapAdvice)
	}
	s.needs = newFileSet()
	s.needs.addFile(s.file)
	return nil
}

func (s localSource) bring(ctx context.Context, a *addition) error {
	root := s.needs.root
	switch {
	case !a.isOwnFolder(root) || s.interpreter == nil:
	case s.isIn(root):
		return folderSource(root).bring(ctx, a)
	case !exists(filepath.Join(root, manifest.FileName)):
		return s.wrapInPlace(ctx, a, root)
	}
	return withDiagnostic(a.bringServer(ctx, s), "It was tried as a copy, which may lack files that it reads. "+wrapAdvice)
}

// isOwnFolder reports whether dir is an npm package in the project that holds nothing but a server. All of a server's
// folder is pinned, and the server can read it.
func (p Project) isOwnFolder(dir string) bool {
	has := func(name string) bool { return exists(filepath.Join(dir, name)) }
	return p.holds(dir) && dir != realPath(filepath.Dir(p.File)) && !isInstalled(dir) && has("package.json") &&
		!slices.ContainsFunc([]string{composition.FileName, statedir.DefaultName, ".env", ".env.local"}, has)
}

func (s localSource) wrapInPlace(ctx context.Context, a *addition, dir string) error {
	id := a.idOr(s.name())
	if err := checkID(a.saved.File(), id, ""); err != nil {
		return err
	}
	if err := a.list(a.saved.SourceOf(dir), id, ""); err != nil {
		return err
	}
	a.note("all of %s is pinned, so run frockhost lock after any change there", a.entry.source)
	return a.wrap(ctx, scaffold.Server{Dir: dir, ID: id, Command: s.command()})
}

func (s localSource) command() []string {
	name, _ := hostfs.Below(s.needs.root, s.file)
	return append(slices.Clone(s.interpreter), "./"+filepath.ToSlash(name))
}

func (s localSource) name() string {
	stem := strings.TrimSuffix(filepath.Base(s.file), filepath.Ext(s.file))
	dir, owner := ownerOf(s.file)
	if s.interpreter != nil && (isInstalled(dir) || idFrom(stem) == defaultID) && owner.Name != "" {
		return idFromPackage(owner.Name)
	}
	return idFrom(stem, filepath.Base(filepath.Dir(s.file)))
}

func (localSource) url() string { return "" }

// isIn reports whether the server in dir is started from this file, or from an equal copy of it.
func (s localSource) isIn(dir string) bool {
	m, err := manifest.Load(dir)
	return err == nil && slices.Equal(m.Runtime.Command, s.command()) && s.needs.isCopied(s.file, dir)
}

func (s localSource) install(ctx context.Context, a *addition, dir string) (scaffold.Server, error) {
	if err := s.needs.copyTo(ctx, dir); err != nil {
		return scaffold.Server{}, fmt.Errorf("copy %s: %w", s.file, err)
	}
	what := "that file alone"
	if s.interpreter != nil {
		what = "that file and of what it imports"
	}
	a.note("it is started from %s, and %s pins a copy of %s; commit the copy, which later changes do not reach",
		filepath.Base(s.file), a.entry.source, what)
	return scaffold.Server{Command: s.command()}, nil
}
