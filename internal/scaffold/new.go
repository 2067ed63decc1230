package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/manifest"
)

// starterTool is the name of the tool that a new package's template defines.
const starterTool = "count_words"

// ErrLanguage is the error of New for a language that it has no template for.
var ErrLanguage = errors.New("unknown language")

// A Result says what New did.
type Result struct {
	ID      string
	Tool    string   // Tool is the name by which the package's tool is called, with any prefix.
	Written []string // Written lists the package's files, and the SDK's folder if it is new.
	Listed  bool     // Listed is true if the composition now lists the package.
	Notes   []string // Notes say what the user should know, or still has to do.
}

// New writes a working package, with a test, in the new or empty folder dir,
// and lists it in compositionFile if that exists. For Go, it copies the SDK
// beside compositionFile unless it is there already. Bad input changes no file.
func New(dir, lang, compositionFile string) (*Result, error) {
	start, ok := languages[lang]
	if !ok {
		return nil, fmt.Errorf(`%w %q: packages are written in "go" or "js"`, ErrLanguage, lang)
	}
	if err := checkEmpty(dir); err != nil {
		return nil, err
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	res := &Result{ID: deriveID(filepath.Base(abs))}
	if !manifest.ValidID(res.ID) {
		return nil, fmt.Errorf("%s: the folder's name gives the package's id, so it needs a letter from a to z", dir)
	}
	entry, err := planListing(compositionFile, abs, res.ID)
	if err != nil {
		return nil, err
	}
	res.Tool = entry.prefix + starterTool
	pkg, err := start(res.ID, abs, filepath.Dir(compositionFile))
	if err != nil {
		return nil, err
	}

	res.Written, err = pkg.files.create(dir)
	if err != nil {
		return nil, err
	}
	if pkg.finish != nil {
		if err := pkg.finish(res); err != nil {
			removeFiles(res.Written)
			return nil, err
		}
	}
	if err := entry.save(); err != nil {
		res.Notes = append(res.Notes, fmt.Sprintf("%s does not list the package: %v. Add this to its packages: %s", compositionFile, err, entry.flow()))
	} else {
		res.Listed = true
	}
	return res, nil
}

func checkEmpty(dir string) error {
	if dir == "" {
		return errors.New("name a folder for the package")
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a new or empty folder", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != ".git" && name != ".DS_Store" {
			return fmt.Errorf("%s is not empty (it holds %q); name a new or empty folder", dir, name)
		}
	}
	return nil
}

var (
	accents    = regexp.MustCompile(`\p{Mn}`)
	separators = regexp.MustCompile(`[^a-z0-9]+`)
)

// deriveID turns "Météo_API" into "meteo-api". It returns "" if nothing is left.
func deriveID(folder string) string {
	id := accents.ReplaceAllString(norm.NFD.String(strings.ToLower(folder)), "")
	id = strings.Trim(separators.ReplaceAllString(id, "-"), "-")
	if id != "" && id[0] <= '9' {
		id = "plugin-" + id // An id must begin with a letter.
	}
	return strings.TrimRight(text.Cut(id, 64), "-")
}

// planListing chooses the source and the tool prefix under which the composition at path will list a new
// package. id is the package's id, and dir its absolute folder.
func planListing(path, dir, id string) (*listing, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := &listing{path: path, dir: dir}
	l.source, err = relative(filepath.Dir(abs), dir)
	if err != nil {
		return nil, err
	}
	f, err := composition.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err != nil {
		return nil, err
	}

	taken := make(map[string]bool)
	for _, member := range f.Members() {
		if member.Dir == dir {
			l.prefix, l.present = member.Prefix, true
			continue
		}
		otherID, tools := contributions(member)
		if otherID == id {
			return nil, fmt.Errorf("%s: %s already has the id %q; choose another name for the folder", member.Position, member.Source, id)
		}
		for _, tool := range tools {
			taken[member.Prefix+tool.Name] = true
		}
	}
	// The id is shortened so that the prefix and the tool's name together fit in 64 characters.
	stem := strings.ReplaceAll(text.Cut(id, 48), "-", "_")
	for n := 1; !l.present && taken[l.prefix+starterTool]; n++ {
		l.prefix = stem + "_"
		if n > 1 {
			l.prefix = fmt.Sprintf("%s%d_", stem, n)
		}
	}
	return l, nil
}

// contributions returns a member's id and tools, as far as its manifest can be read. It ignores a broken
// manifest, which the lock command reports.
func contributions(member composition.Member) (id string, tools []manifest.Tool) {
	if member.Builtin != "" {
		return member.Builtin, nil
	}
	m, err := manifest.Load(member.Dir)
	if err != nil {
		return "", nil
	}
	return m.ID, m.Tools
}
