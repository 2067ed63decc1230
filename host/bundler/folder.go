package bundler

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/frockhost/frockhost/internal/charset"
)

// maxSources bounds the bytes that one build reads.
const maxSources = 32 << 20

var (
	errMissing = errors.New("there is no such file")
	errOutside = errors.New("it leads out of the package's folder; copy it into the folder")
)

var loaders = map[string]api.Loader{
	".js": api.LoaderJS, ".mjs": api.LoaderJS, ".cjs": api.LoaderJS,
	".ts": api.LoaderTS, ".mts": api.LoaderTS, ".cts": api.LoaderTS,
	".json": api.LoaderJSON, ".txt": api.LoaderText, ".md": api.LoaderText,
}

// A folder is a package's files, by slash-separated relative name. It is safe for concurrent use.
type folder struct {
	root *os.Root     // root's name is an absolute path without symbolic links.
	used atomic.Int64 // used counts the bytes read so far, toward maxSources.
	// browser makes an import resolve to a library's build for browsers, where the library has one.
	browser bool
	// neededNode is set once a module has tried to import one of Node.js's built-in modules.
	neededNode atomic.Bool

	mu       sync.Mutex
	packages map[string]packageJSON
}

func openFolder(dir string) (*folder, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &folder{root: root, packages: map[string]packageJSON{}}, nil
}

func (f *folder) close() { _ = f.root.Close() }

func (f *folder) entry(name string) (string, error) {
	name, err := f.file(path.Clean(name))
	if loader := loaders[path.Ext(name)]; err == nil && loader != api.LoaderJS && loader != api.LoaderTS {
		return "", errors.New("it is neither JavaScript nor TypeScript")
	}
	return name, err
}

// file resolves the symbolic links in name and checks that it is a regular file in the folder. A module
// therefore has one name, however an import reaches it.
func (f *folder) file(name string) (string, error) {
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", errOutside
	}
	target, err := filepath.EvalSymlinks(filepath.Join(f.root.Name(), filepath.FromSlash(name)))
	if errors.Is(err, os.ErrPermission) {
		return "", err
	} else if err != nil {
		return "", errMissing
	}
	rel, err := filepath.Rel(f.root.Name(), target)
	if err != nil || !filepath.IsLocal(rel) {
		return "", errOutside
	}
	if info, err := f.root.Stat(rel); err != nil || !info.Mode().IsRegular() {
		return "", errMissing
	}
	return filepath.ToSlash(rel), nil
}

// read returns a file's text as UTF-8 with no BOM and with LF line endings, so that every checkout gives the
// same bundle.
func (f *folder) read(name string) (string, error) {
	file, err := f.root.Open(filepath.FromSlash(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSources+1-f.used.Load()))
	if err != nil {
		return "", err
	}
	if f.used.Add(int64(len(data))) > maxSources {
		return "", fmt.Errorf("with %s, the sources are over the limit of %d MiB", name, maxSources>>20)
	}
	return strings.ReplaceAll(string(charset.Decode(data)), "\r\n", "\n"), nil
}

func (f *folder) load(name string) (string, api.Loader, error) {
	loader, ok := loaders[path.Ext(name)]
	if !ok {
		return "", api.LoaderNone, fmt.Errorf("cannot import %s: only JavaScript, TypeScript, .json, .txt and .md files can be", name)
	}
	source, err := f.read(name)
	// esbuild follows a module's last source map comment, even to a file outside the package. Appending an empty
	// map, which esbuild ignores, prevents that.
	if (loader == api.LoaderJS || loader == api.LoaderTS) && strings.Contains(source, "sourceMappingURL") {
		source += "\n//# sourceMappingURL=data:application/json,{}"
	}
	return source, loader, err
}
