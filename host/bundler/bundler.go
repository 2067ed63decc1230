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
	// recipe rises with each change here that can alter a script.
	recipe = 1
	// bundler is held to go.mod by a test.
	bundler = "esbuild 0.28.2"

	// maxScript keeps a script within one message to its runtime.
	maxScript = 8 << 20
	// maxFaults is more than anyone reads. Each import that fails costs many system calls.
	maxFaults = 25
	// namespace keeps esbuild from taking a module's name for a path.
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
	// A library's build for browsers often needs only what the runtime has. It is the second choice, since
	// it may also need a page, and since a package that builds without it must keep its digest.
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
		Outfile:     "bundle.js", // never written
		Bundle:      true,
		Platform:    api.PlatformNeutral,
		Format:      api.FormatIIFE,
		GlobalName:  "__package",
		Banner:      map[string]string{"js": `"use strict";`}, // as modules are
		Target:      api.ES2017,
		Supported:   map[string]bool{"bigint": true},
		Define:      map[string]string{"process.env.NODE_ENV": `"production"`}, // libraries take it for granted
		TsconfigRaw: "{}",

		Sourcemap:      api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude,
		LegalComments:  api.LegalCommentsNone,
		LogLevel:       api.LogLevelSilent,
		LogOverride:    map[string]api.LogLevel{computedImport: api.LogLevelError, emptyPattern: api.LogLevelError},
	}
}

// nowhere is where every module seems to be. esbuild expands a pattern such as
// require("../" + name) on the real disk, without asking plugins, so it starts
// deep in a folder that cannot exist. Whatever it may still find is refused.
var nowhere = strings.Repeat("/\x00", 1000)

// plugin answers esbuild's questions about files. It is called concurrently.
func plugin(f *folder, entry string) api.Plugin {
	var failed atomic.Int64
	return api.Plugin{Name: namespace, Setup: func(b api.PluginBuild) {
		b.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			if failed.Load() > maxFaults {
				return api.OnResolveResult{External: true}, nil // the build has failed already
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
			if args.Namespace != namespace { // a pattern climbed out of nowhere
				return api.OnLoadResult{}, errPattern
			}
			source, loader, err := f.load(args.Path)
			return api.OnLoadResult{Contents: &source, Loader: loader, ResolveDir: nowhere}, err
		})
	}}
}

// The ids of two of esbuild's messages.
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

// assemble appends the source map to the script, with each source named as its author knows it.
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
