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
	"github.com/frockhost/frockhost/internal/edit"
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
	doc, prefix, err := planListing(compositionFile, abs, res.ID)
	if err != nil {
		return nil, err
	}
	res.Tool = prefix + starterTool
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
	err = errors.New("there is no such file yet (frockhost init makes one)")
	if !doc.IsNew() {
		err = doc.Save()
	}
	if err != nil {
		res.Notes = append(res.Notes, fmt.Sprintf("%s does not list the package: %v. Add this to its packages: {\"source\": %q}", compositionFile, err, doc.SourceOf(dir)))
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

// planListing lists a new package in a draft of the composition at path, and returns the prefix of its tools. id is
// the package's id, and dir its folder.
func planListing(path, dir, id string) (doc *edit.Document, prefix string, err error) {
	doc, err = edit.Open(path)
	if err != nil {
		return nil, "", err
	}
	listed, isListed := doc.InFolder(dir)
	if other, ok := WithID(doc.File(), id, listed.Source); ok {
		return nil, "", fmt.Errorf("%s: %s already has the id %q; choose another name for the folder", other.Position, other.Source, id)
	}
	if isListed {
		return doc, listed.Prefix, nil
	}
	prefix = freePrefix(doc.File(), id)
	_, err = doc.Add(edit.Package{Source: doc.SourceOf(dir), Prefix: prefix})
	return doc, prefix, err
}

// freePrefix returns a prefix with which a new package's tool clashes with none in f. It is empty if none is needed.
func freePrefix(f *composition.File, id string) (prefix string) {
	taken := make(map[string]bool)
	for _, member := range f.Members() {
		for _, tool := range summary(f, member).Tools {
			taken[member.Prefix+tool] = true
		}
	}
	// The id is shortened so that the prefix and the tool's name together fit in 64 characters.
	stem := strings.ReplaceAll(text.Cut(id, 48), "-", "_")
	for n := 1; taken[prefix+starterTool]; n++ {
		prefix = stem + "_"
		if n > 1 {
			prefix = fmt.Sprintf("%s%d_", stem, n)
		}
	}
	return prefix
}

// WithID returns the package in f that has the given id, leaving out the package whose source is except.
func WithID(f *composition.File, id, except string) (composition.Member, bool) {
	for _, member := range f.Members() {
		if member.Source != except && summary(f, member).ID == id {
			return member, true
		}
	}
	return composition.Member{}, false
}

// summary returns the id and tools of one of f's members, as far as they are known without fetching. It ignores a
// broken manifest or lock, which the lock command reports.
func summary(f *composition.File, member composition.Member) composition.Pin {
	if member.Builtin != "" {
		return composition.Pin{ID: member.Builtin}
	}
	if member.IsFetched() {
		lock, _ := composition.LoadLock(f.LockPath())
		pin, _ := lock.Find(member.Source)
		return pin
	}
	m, err := manifest.Load(member.Dir)
	if err != nil {
		return composition.Pin{}
	}
	return composition.NewPin(member.Source, m)
}
