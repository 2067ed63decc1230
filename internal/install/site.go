package install

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A distribution is an installed wheel.
type distribution struct {
	site string // site is the folder that it is installed in.
	info string // info is the name of its folder of metadata, NAME-VERSION.dist-info.
}

// distributions returns the wheels that are installed in the folder site, in order.
func distributions(site string) []distribution {
	names, _ := fs.Glob(os.DirFS(site), "*.dist-info") // The pattern is well formed.
	var found []distribution
	for _, name := range names {
		found = append(found, distribution{site, name})
	}
	return found
}

func (d distribution) name() string {
	name, _, _ := strings.Cut(d.info, "-")
	return canonicalName(name)
}

// read returns one of the distribution's files of metadata, or "" if it has none of that name.
func (d distribution) read(name string) string {
	content, _ := readText(d.site, d.info+"/"+name)
	return content
}

var pureTag = regexp.MustCompile(`(?m)^Tag: \S+-any\s*$`)

func (d distribution) isNative() bool { return !pureTag.MatchString(d.read("WHEEL")) }

// files returns the rows of the distribution's RECORD. Each has a path, a hash and a size.
func (d distribution) files() [][]string {
	r := csv.NewReader(strings.NewReader(d.read("RECORD")))
	r.FieldsPerRecord = 3
	rows, _ := r.ReadAll() // uv has just written the file.
	return rows
}

// scripts maps the name of each program that the distribution declares to its entry point, "module:function".
func (d distribution) scripts() map[string]string {
	scripts, section := map[string]string{}, ""
	for line := range strings.Lines(d.read("entry_points.txt")) {
		line = strings.TrimSpace(line)
		name, target, ok := strings.Cut(line, "=")
		if strings.HasPrefix(line, "[") {
			section = line
		} else if ok && (section == "[console_scripts]" || section == "[gui_scripts]") {
			target, _, _ = strings.Cut(target, "[") // Extras may follow the entry point.
			scripts[strings.TrimSpace(name)] = strings.ReplaceAll(target, " ", "")
		}
	}
	return scripts
}

// overlapping returns, in order, the packages in site that give a file other content than another package does.
func overlapping(site string) []string {
	type origin struct{ name, hash string }
	origins, names := map[string][]origin{}, map[string]bool{}
	for _, d := range distributions(site) {
		for _, row := range d.files() {
			origins[row[0]] = append(origins[row[0]], origin{d.name(), row[1]})
		}
	}
	for _, all := range origins {
		if slices.ContainsFunc(all, func(o origin) bool { return o.hash != all[0].hash }) {
			for _, o := range all {
				names[o.name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// installerFiles are what uv adds to a distribution's metadata. They differ between its releases and its runs.
var installerFiles = []string{"INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json"}

// forgetMachine takes out of the folder site whatever tells of the machine that installed it: the scripts that uv
// generates, the path of its Python, and uv's notes.
func forgetMachine(site string) error {
	if err := os.MkdirAll(site, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(site)
	if err != nil {
		return err
	}
	defer root.Close()
	errs := []error{root.RemoveAll(".lock"), root.RemoveAll(stampName)}
	for _, d := range distributions(site) {
		errs = append(errs, d.forgetMachine(root))
	}
	scripts, _ := fs.Glob(root.FS(), "bin/*")
	for _, script := range scripts {
		errs = append(errs, forgetInterpreter(root, script))
	}
	return errors.Join(errs...)
}

func (d distribution) forgetMachine(root *os.Root) error {
	var generated []string
	for _, name := range installerFiles {
		generated = append(generated, d.info+"/"+name)
	}
	for name := range d.scripts() {
		generated = append(generated, "bin/"+name, "bin/"+name+".exe")
	}
	for _, path := range generated {
		if err := root.RemoveAll(path); err != nil {
			return err
		}
	}
	rows := slices.DeleteFunc(d.files(), func(row []string) bool { return slices.Contains(generated, row[0]) })
	for _, row := range rows {
		if strings.HasPrefix(row[0], "bin/") {
			row[1], row[2] = "", ""
		}
	}
	slices.SortFunc(rows, slices.Compare)
	var record bytes.Buffer
	if err := csv.NewWriter(&record).WriteAll(rows); err != nil {
		return err
	}
	return root.WriteFile(d.info+"/RECORD", record.Bytes(), 0o666)
}

// pythonShebang matches both forms of the first lines that uv gives a script. The second is for a long or odd path.
var pythonShebang = regexp.MustCompile(`^#!(/bin/sh\n'''exec' .*\n' '''|.*python[^/\n]*)\r?\n`)

// forgetInterpreter makes a script that a wheel holds start with whichever Python is on the PATH.
func forgetInterpreter(root *os.Root, script string) error {
	content, err := root.ReadFile(script)
	head := pythonShebang.Find(content)
	if err != nil || head == nil {
		return nil // A folder or a native program has no interpreter.
	}
	return root.WriteFile(script, append([]byte("#!/usr/bin/env python3\n"), content[len(head):]...), 0o777)
}
