package bundler

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A packageJSON holds the fields of a package.json that say which file an import means.
type packageJSON struct {
	Main, Module, Browser string
	Exports, Imports      route
	exists                bool
}

// packageIn reads dir's package.json, and returns the zero value if there is none. Each file is read only once, so
// that it counts once toward the limit on the bytes that a build reads.
func (f *folder) packageIn(dir string) (packageJSON, error) {
	name, err := f.file(path.Join(dir, "package.json"))
	if errors.Is(err, errMissing) {
		return packageJSON{}, nil
	} else if err != nil {
		return packageJSON{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if pkg, ok := f.packages[name]; ok {
		return pkg, nil
	}
	text, err := f.read(name)
	if err != nil {
		return packageJSON{}, err
	}
	var doc struct {
		Main    route `json:"main"` // Main is a route and not a string, because some packages set it to false.
		Module  route `json:"module"`
		Browser route `json:"browser"` // Browser is followed only when it is a file's name, and not when it is a map.
		Exports route `json:"exports"`
		Imports route `json:"imports"`
	}
	if err := json.Unmarshal([]byte(text), &doc, jsontext.AllowDuplicateNames(true)); err != nil {
		return packageJSON{}, fmt.Errorf("%s: %w", name, err)
	}
	f.packages[name] = packageJSON{doc.Main.target, doc.Module.target, doc.Browser.target, doc.Exports, doc.Imports, true}
	return f.packages[name], nil
}

// A route is a value under "exports" or "imports" in a package.json. It is a target file, or a list of choices
// in order. A route with neither, such as null, leads to no file.
type route struct {
	target  string
	choices []choice
}

// A choice is one member of a route. Its key is a subpath or a condition. Each item of an array gets the key
// "default".
type choice struct {
	key string
	route
}

func (r *route) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	open, err := d.ReadToken()
	if err != nil {
		return err
	}
	kind := open.Kind()
	if kind == '"' {
		r.target = open.String()
	}
	if kind != '{' && kind != '[' {
		return nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		c := choice{key: "default"}
		if kind == '{' {
			key, err := d.ReadToken()
			if err != nil {
				return err
			}
			c.key = key.String()
		}
		if err := c.UnmarshalJSONFrom(d); err != nil {
			return err
		}
		r.choices = append(r.choices, c)
	}
	_, err = d.ReadToken()
	return err
}

func (r *route) present() bool { return r.target != "" || len(r.choices) > 0 }

// exported looks subpath up in "exports". A package that exports only the subpath "." may give its route
// directly, without that key.
func (r *route) exported(subpath string, conditions []string) (string, bool) {
	if len(r.choices) > 0 && strings.HasPrefix(r.choices[0].key, ".") {
		return r.lookup(subpath, conditions)
	}
	target := r.follow(conditions)
	return target, subpath == "." && target != ""
}

// lookup returns the file to which an "exports" or "imports" map sends name. It uses the key that equals name, or
// else the most specific pattern that matches it.
func (r *route) lookup(name string, conditions []string) (string, bool) {
	var target string
	best := []int{0, 0}
	for _, c := range r.choices {
		if c.key == name {
			target = c.follow(conditions)
			break
		}
		before, after, pattern := strings.Cut(c.key, "*")
		rest, begins := strings.CutPrefix(name, before)
		middle, ends := strings.CutSuffix(rest, after)
		if rank := []int{len(before), len(after)}; pattern && begins && ends && slices.Compare(rank, best) > 0 {
			target, best = strings.ReplaceAll(c.follow(conditions), "*", middle), rank
		}
	}
	return target, target != ""
}

// follow returns the first target file of the route whose conditions, such as "import", are among conditions. It
// returns "" if there is none.
func (r *route) follow(conditions []string) string {
	for _, c := range r.choices {
		if slices.Contains(conditions, c.key) || c.key == "default" {
			if target := c.follow(conditions); target != "" {
				return target
			}
		}
	}
	return r.target
}
