// Package bundler makes one script of a JavaScript or TypeScript package. It is apart from package host
// so that only the programs that want it link esbuild.
//
// Each build starts the program again, and that process ends while packages are being initialized:
// main does not run in it, but the init functions of other packages may.
//
// The script depends on the files in the package's folder and on nothing else:
// not on the folder's name or surroundings, the platform or line endings. For
// that, esbuild never sees a real path. Left to itself it would heed tsconfig,
// package.json, node_modules and Yarn files in every folder up to the root, and
// read whatever an import, a pattern or a source map comment names.
package bundler

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/frockhost/frockhost/internal/composition"
)

const (
	// recipe is the version of the way that packages are bundled. Raise it with each change to this package that
	// can alter a script.
	recipe = 1
	// bundler names the esbuild version for the lock. A test checks it against go.mod.
	bundler = "esbuild 0.28.2"

	// maxScript bounds a bundle, so that it fits in the one message that sends it to the JavaScript runtime.
	maxScript = 8 << 20
	// maxFaults is how many errors a build reports before it gives up. Each import that fails costs many system
	// calls.
	maxFaults = 25
	// namespace is the esbuild namespace of every module. It keeps esbuild from taking a module's name for a
	// path on disk.
	namespace = "frock"
)

const importLess = "Import less, or read large data through the workspace binding."

// Build is the value for host.Options.Bundler. It bundles the module entry in the folder dir with all that
// it imports, and makes the same script as the frockhost command of this release, so the two agree on a
// lock. It reads nothing outside dir, and runs none of the package's code.
//
// The result is an ES2017 script, with an inline source map, that sets the
// global __package to the module's exports. A fault in the package is a
// [*composition.Problem].
func Build(ctx context.Context, dir, entry string) ([]byte, composition.Build, error) {
	script, err := buildInWorker(ctx, dir, entry)
	return script, composition.Build{Recipe: recipe, Bundler: bundler}, err
}

func build(dir, entry string) ([]byte, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	defer f.close()
	name, err := f.entry(entry)
	if err != nil {
		return nil, &composition.Problem{
			Message:     fmt.Sprintf("entry %q: %v", entry, err),
			Diagnostics: []string{`The entry of a "js" package is a module in its folder, such as "index.ts".`},
		}
	}
	result := api.Build(options(plugin(f, name)))
	// If a library needs Node.js, its build for browsers often works instead. That build is tried only second,
	// because it may need a web page, and because a package that already bundles without it must keep the digest
	// that locks have pinned.
	if len(result.Errors) > 0 && f.neededNode.Load() {
		f.browser = true
		f.used.Store(0)
		if second := api.Build(options(plugin(f, name))); len(second.Errors) == 0 {
			result = second
		}
	}
	if len(result.Errors) > 0 {
		return nil, &composition.Problem{Message: "bundling failed", Diagnostics: explain(result.Errors)}
	}
	script, err := assemble(result.OutputFiles)
	if len(script) > maxScript {
		return nil, &composition.Problem{
			Message:     fmt.Sprintf("the bundle has %d bytes, over the limit of %d MiB", len(script), maxScript>>20),
			Diagnostics: []string{importLess},
		}
	}
	return script, err
}

func options(files api.Plugin) api.BuildOptions {
	return api.BuildOptions{
		EntryPoints: []string{namespace + ":entry"},
		Plugins:     []api.Plugin{files},
		Outfile:     "bundle.js", // esbuild needs a name for the output, but writes no file.
		Bundle:      true,
		Platform:    api.PlatformNeutral,
		Format:      api.FormatIIFE,
		GlobalName:  "__package",
		Banner:      map[string]string{"js": `"use strict";`}, // The bundle runs in strict mode, as ES modules do.
		Target:      api.ES2017,
		Supported:   map[string]bool{"bigint": true},
		// Many libraries read NODE_ENV without checking that process exists.
		Define:      map[string]string{"process.env.NODE_ENV": `"production"`},
		TsconfigRaw: "{}",

		Sourcemap:      api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude,
		LegalComments:  api.LegalCommentsNone,
		LogLevel:       api.LogLevelSilent,
		LogOverride:    map[string]api.LogLevel{computedImport: api.LogLevelError, emptyPattern: api.LogLevelError},
	}
}

// nowhere is the folder that esbuild is told every module is in. esbuild expands a pattern such as require("../"
// + name) on the real disk, without asking plugins, so the search must start deep in a folder that cannot exist.
// Any file that esbuild still finds is refused.
var nowhere = strings.Repeat("/\x00", 1000)

// plugin returns the esbuild plugin that resolves and loads every module from the folder f. esbuild calls it
// concurrently.
func plugin(f *folder, entry string) api.Plugin {
	var failed atomic.Int64
	return api.Plugin{Name: namespace, Setup: func(b api.PluginBuild) {
		b.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			if failed.Load() > maxFaults {
				// The build has already failed, so further imports are not resolved.
				return api.OnResolveResult{External: true}, nil
			}
			var name string
			var err error
			switch args.Kind {
			case api.ResolveEntryPoint:
				name = entry
			case api.ResolveJSDynamicImport:
				err = errDynamic
			default:
				name, err = f.resolve(args.Importer, args.Path, args.Kind == api.ResolveJSRequireCall)
			}
			if errors.Is(err, errNode) {
				f.neededNode.Store(true)
			}
			if err != nil {
				failed.Add(1)
				return api.OnResolveResult{}, fmt.Errorf("cannot import %q: %w", args.Path, err)
			}
			return api.OnResolveResult{Path: name, Namespace: namespace}, nil
		})
		b.OnLoad(api.OnLoadOptions{Filter: ".*"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			// Only a computed require that climbed up to the real disk gives a module outside the namespace.
			if args.Namespace != namespace {
				return api.OnLoadResult{}, errPattern
			}
			source, loader, err := f.load(args.Path)
			return api.OnLoadResult{Contents: &source, Loader: loader, ResolveDir: nowhere}, err
		})
	}}
}

// These are the ids of esbuild's messages about an import() of a computed name, and about a computed require
// that matches no file.
const (
	computedImport = "unsupported-dynamic-import"
	emptyPattern   = "empty-glob"
)

// explain writes each message as FILE:LINE:COLUMN: TEXT, counting characters from 1.
func explain(messages []api.Message) []string {
	if len(messages) > maxFaults {
		return append(explain(messages[:maxFaults]), "too many errors")
	}
	lines := make([]string, len(messages))
	for i, m := range messages {
		text := strings.ReplaceAll(m.Text, `"`+namespace+":", `"`)
		switch {
		case m.ID == computedImport || strings.HasPrefix(text, "Could not resolve import("):
			text = errDynamic.Error()
		case m.ID == emptyPattern || strings.HasPrefix(text, "Could not resolve require("):
			text = errPattern.Error()
		}
		if at := m.Location; at != nil {
			column := utf8.RuneCountInString(at.LineText[:min(at.Column, len(at.LineText))]) + 1
			text = fmt.Sprintf("%s:%d:%d: %s", strings.TrimPrefix(at.File, namespace+":"), at.Line, column, text)
		}
		lines[i] = text
	}
	return lines
}

// assemble appends the source map to the script. The map names each source by its path in the package's folder.
func assemble(files []api.OutputFile) ([]byte, error) {
	var script []byte
	var sourceMap struct {
		Version  int      `json:"version"`
		Sources  []string `json:"sources"`
		Names    []string `json:"names"`
		Mappings string   `json:"mappings"`
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Path, ".map") {
			script = file.Contents
		} else if err := json.Unmarshal(file.Contents, &sourceMap); err != nil {
			return nil, fmt.Errorf("reading esbuild's source map: %w", err)
		}
	}
	for i, source := range sourceMap.Sources {
		sourceMap.Sources[i] = strings.TrimPrefix(source, namespace+":")
	}
	data, err := json.Marshal(sourceMap)
	if err != nil {
		return nil, err
	}
	comment := "//# sourceMappingURL=data:application/json;base64," + base64.StdEncoding.EncodeToString(data) + "\n"
	return slices.Concat(script, []byte(comment)), nil
}
