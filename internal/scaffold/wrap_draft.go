package scaffold

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// A Server is an MCP server as the flags of the wrap command describe it. An empty field keeps the value that
// the server's manifest already has.
type Server struct {
	Dir string
	ID  string
	// Version and Description take the place of those in the server's package.json.
	Version, Description string
	Command              []string
	URL                  string                // URL takes the place of Command for a remote server.
	Permissions          []manifest.Permission // Permissions are added to those in the manifest.
}

const maxPackageJSON = 4 << 20

// ErrIncomplete means that a server has no manifest to take its id or command from.
var ErrIncomplete = errors.New("a server that is not wrapped yet needs --id ID, and its command after -- or its --url")

// Draft returns the text of the server's manifest, with the tools that it had before, if any.
func (s Server) Draft() ([]byte, error) {
	path := filepath.Join(s.Dir, manifest.FileName)
	document, err := hostfs.ReadSmall(path, manifest.MaxSize)
	old := &manifest.Manifest{Version: "0.1.0"}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if s.ID == "" || len(s.Command) == 0 && s.URL == "" {
			return nil, ErrIncomplete
		}
		document = []byte(`{"schemaVersion": 1}`)
	case err != nil:
		return nil, err
	default:
		old, err = manifest.Parse(path, document)
		if err != nil {
			return nil, err
		}
		if old.Runtime.Kind != manifest.RuntimeMCP {
			return nil, fmt.Errorf("%s is the manifest of a %s package; remove it to wrap the folder as a server", path, old.Runtime.Kind)
		}
	}

	runtime := old.Runtime
	if s.URL != "" || len(s.Command) > 0 {
		runtime = manifest.Runtime{Kind: manifest.RuntimeMCP, URL: s.URL}
		runtime.Command, err = portable(s.Command, s.Dir)
		if err != nil {
			return nil, err
		}
	}
	permissions := slices.Clone(old.Permissions)
	for _, p := range s.Permissions {
		if !slices.Contains(permissions, p) {
			permissions = append(permissions, p)
		}
	}
	npm := findPackage(runtime.Command, s.Dir)

	e := editor{text: charset.Decode(document)}
	e.set("id", cmp.Or(s.ID, old.ID))
	e.set("version", cmp.Or(s.Version, npm.Version, old.Version))
	if description := cmp.Or(s.Description, npm.Description); old.Description == "" && description != "" {
		e.set("description", description)
	}
	e.set("runtime", runtime)
	if len(permissions) > 0 {
		e.set("permissions", permissions)
	}
	if e.err != nil {
		return nil, e.err
	}
	document, err = charset.Encoding{}.For(document).Encode(e.text)
	if err != nil {
		return nil, err
	}
	// An update that changes no tool still raises the schemaVersion, which a new permission may need.
	return manifest.Update(document, &manifest.Report{Tools: old.Tools, MCP: old.MCP})
}

// portable rewrites the paths in an MCP server's command that lead into its folder dir, to be relative to dir. The
// user typed them relative to the working directory, and as typed they would name the original files and not the
// copy that the lock pins.
func portable(command []string, dir string) ([]string, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	command = slices.Clone(command)
	for i, word := range command {
		abs, err := filepath.Abs(word)
		if err != nil || tree.Holds(root, word) {
			continue
		}
		if rel, err := filepath.Rel(root, abs); err == nil && filepath.Base(word) != word && tree.Holds(root, "./"+rel) {
			command[i] = "./" + filepath.ToSlash(rel)
		}
	}
	return command, nil
}

type npmPackage struct {
	Version     string `json:"version"`
	Description string `json:"description"`
}

// findPackage returns the nearest package.json with a version, at or above the
// first file of dir that command names. It is zero if there is none.
func findPackage(command []string, dir string) npmPackage {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return npmPackage{}
	}
	from := "."
	if i := slices.IndexFunc(command, func(word string) bool { return tree.Holds(root, word) }); i >= 0 {
		// Links, such as those in node_modules/.bin, lead to the server's own npm package.
		file, _ := filepath.EvalSymlinks(filepath.Join(root, command[i]))
		if rel, ok := hostfs.Below(root, file); ok {
			from = rel
		}
	}
	for ; ; from = filepath.Dir(from) {
		var p npmPackage
		data, _ := hostfs.ReadSmall(filepath.Join(root, from, "package.json"), maxPackageJSON)
		if json.Unmarshal(charset.Decode(data), &p) == nil {
			if _, err := semver.StrictNewVersion(p.Version); err == nil {
				return p
			}
		}
		if from == "." {
			return npmPackage{}
		}
	}
}

// An editor sets members of a JSON object that is not empty, and leaves the rest of its text as it is. After an
// error it does nothing, and keeps that error.
type editor struct {
	text []byte
	err  error
}

func (e *editor) set(name string, value any) {
	if e.err == nil {
		e.text, e.err = setMember(e.text, name, value)
	}
}

func setMember(object []byte, name string, value any) ([]byte, error) {
	encoded, err := text.JSON(value)
	if err != nil {
		return nil, err
	}
	dec := jsontext.NewDecoder(bytes.NewReader(object))
	offset := func() int { return int(dec.InputOffset()) }
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	for dec.PeekKind() == '"' {
		key, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		found := key.String() == name
		old, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		if found {
			return slices.Concat(object[:offset()-len(old)], encoded, object[offset():]), nil
		}
	}
	return slices.Concat(object[:offset()], fmt.Appendf(nil, ",%q:", name), encoded, object[offset():]), nil
}
