package manifest

import (
	"path"
	"strings"
	"unicode"
)

var platformVariables = strings.NewReplacer("${os}", "os", "${arch}", "arch")

// validate checks the runtime's kind and its entry or command. It applies the same rules on every operating
// system, so that an entry which passes on one cannot lead out of the package's folder on another.
func (r Runtime) validate() *fault {
	if r.Kind == "" && r.Entry == "" && r.Command == nil {
		return missing("/runtime", `{"kind": "go", "entry": "."}`)
	}
	if r.Kind == "" {
		return missing("/runtime/kind", `"go"`)
	}
	if f := validateChoice("/runtime/kind", "runtime kind", r.Kind, runtimeKinds); f != nil {
		return f
	}
	if r.URL != "" {
		return r.validateURL()
	}
	if r.Kind == RuntimeMCP {
		return r.validateCommand()
	}
	if r.Command != nil {
		return faultf("/runtime/command", `runtime.command is for the kind "mcp"; the kind %q has an entry`, r.Kind)
	}
	const at = "/runtime/entry"
	entry := path.Clean(r.Entry)
	if r.Kind == RuntimeExec {
		entry = platformVariables.Replace(entry)
		if entry == "." {
			return faultf(at, `runtime.entry must name the program, such as "bin/${os}-${arch}/plugin"`)
		}
	}
	switch {
	case r.Kind == RuntimeJS && entry == ".":
		return faultf(at, `runtime.entry must name the module that defines the package, such as "index.ts"`)
	case strings.Contains(entry, "${"):
		return faultf(at, `runtime.entry %s: the only variables are ${os} and ${arch}, for the kind "exec"`, quote(r.Entry))
	case strings.ContainsAny(r.Entry, `\:`) || strings.ContainsFunc(r.Entry, unicode.IsControl):
		return faultf(at, "runtime.entry %s must be a relative path with forward slashes and no colon", quote(r.Entry))
	case path.IsAbs(entry) || entry == ".." || strings.HasPrefix(entry, "../"):
		return faultf(at, "runtime.entry %s must stay inside the package's folder", quote(r.Entry))
	}
	return nil
}

func (r Runtime) validateCommand() *fault {
	const at = "/runtime/command"
	switch {
	case r.Entry != "":
		return faultf("/runtime/entry", `the kind "mcp" has no entry; name the file in runtime.command`)
	case len(r.Command) == 0 || r.Command[0] == "":
		return missing(at, `["node", "dist/index.js"]`)
	}
	for i, word := range r.Command {
		if strings.ContainsRune(word, 0) {
			return faultf(element(at, i), "runtime.command cannot hold a NUL character")
		}
	}
	if program := path.Clean(r.Command[0]); strings.HasPrefix(program+"/", "../") {
		return faultf(element(at, 0), "the program %s must be inside the package's folder, or on the PATH", quote(r.Command[0]))
	}
	return nil
}
