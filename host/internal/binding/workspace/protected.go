package workspace

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/statedir"
)

// Protected returns what no grant opens, as the disk is now. Links are resolved, and each link on the
// way is listed too, since replacing it would replace what it leads to.
//
// Anything named .git is protected as well, at any depth; the list has only those of the granted roots.
func Protected(file *composition.File, stateDir string, private ...string) []protect.Path {
	// A grant may start above the project, so the project's own folder counts beside each root.
	paths := append(declared(file, stateDir, private...), editorFiles(file.Dir())...)
	for _, m := range file.Members() {
		if m.Dir != "" {
			for _, path := range buildInputs(m.Dir) {
				paths = append(paths, protect.Path{Path: path, What: "among what package " + m.Source + " is built from"})
			}
		}
		for _, root := range m.Grants.Workspace {
			if _, err := os.Stat(root.Path); err != nil {
				continue // guarding what is in it would keep a program from making the folder
			}
			for _, path := range gitDirs(root.Path) {
				paths = append(paths, protect.Path{Path: path, What: protect.WhatGit, Customary: true})
			}
			if root.Path != file.Dir() {
				paths = append(paths, editorFiles(root.Path)...)
			}
		}
	}
	if self, err := os.Executable(); err == nil {
		paths = append(paths, protect.Path{Path: self, What: "the host's own program"})
	}
	return resolved(paths)
}

// editorFiles returns the files in dir from which an agent or editor starts programs. A package that
// wrote one would have its own program run with no sandbox, or in the host's place.
func editorFiles(dir string) (paths []protect.Path) {
	for _, name := range []string{
		".mcp.json", ".codex", ".gemini/settings.json",
		".claude/settings.json", ".claude/settings.local.json", ".claude/settings*.json",
		".cursor/mcp.json", ".cursor/hooks.json", ".vscode/mcp.json", ".vscode/tasks.json",
	} {
		paths = append(paths, protect.Path{
			Path: filepath.Join(dir, name), Pattern: strings.Contains(name, "*"), Customary: true,
			What: "where an agent or editor is told which programs to start",
		})
	}
	return paths
}

// WhatState is the [protect.Path.What] of a state folder.
const WhatState = "part of the host's state"

// declared returns the protected paths that take no look at the disk. Every hidden one is among them.
func declared(file *composition.File, stateDir string, private ...string) []protect.Path {
	paths := []protect.Path{
		{Path: file.Path(), What: "the composition", Trusted: true},
		{Path: file.LockPath(), What: "the lock", Trusted: true},
	}
	if stateDir != "" {
		paths = append(paths, protect.Path{Path: stateDir, Hidden: true, What: WhatState})
	}
	// Another command may use the default, whatever this one was told.
	usual := filepath.Join(file.Dir(), statedir.DefaultName)
	if stateDir != "" && usual != stateDir {
		paths = append(paths, protect.Path{Path: usual, Hidden: true, What: WhatState})
	}
	for _, path := range private {
		what := "a secret's file"
		// A trial, which has a state folder of its own, lists the real one here.
		if info, err := os.Stat(path); err == nil && info.IsDir() || filepath.Base(path) == statedir.DefaultName {
			what = WhatState
		}
		paths = append(paths, protect.Path{Path: path, Hidden: true, What: what})
	}
	if runtime.GOOS == "linux" { // the host's environment holds secrets
		paths = append(paths, protect.Path{Path: "/proc", Hidden: true, What: "a view of the host's processes"})
	}
	for _, name := range slices.Sorted(maps.Keys(file.Secrets())) {
		if path := file.Secrets()[name].File; path != "" {
			paths = append(paths, protect.Path{Path: path, Hidden: true, What: "a secret's file"})
		}
	}
	for _, m := range file.Members() {
		if m.Dir != "" {
			paths = append(paths, protect.Path{Path: m.Dir, What: "in the sources of package " + m.Source, Source: true})
		}
		for _, g := range m.Grants.HTTP {
			if g.CAFile != "" {
				paths = append(paths, protect.Path{Path: g.CAFile, What: "the caFile of an http grant"})
			}
		}
	}
	return paths
}

// hidden returns the part of [Protected] that a read must heed.
func hidden(file *composition.File, stateDir string, private ...string) []protect.Path {
	return resolved(slices.DeleteFunc(declared(file, stateDir, private...), func(p protect.Path) bool { return !p.Hidden }))
}

// gitDirs returns dir's .git, and the folder that it names if it is a file.
func gitDirs(dir string) []string {
	git := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(string(readRegular(git)), "gitdir:"); ok {
		// A program can write such a file, and one that named the workspace would make all of it read-only.
		target = from(dir, strings.TrimSpace(target))
		if !hostfs.Within(RealPath(dir), RealPath(target)) && readRegular(filepath.Join(target, "HEAD")) != nil {
			return []string{git, target}
		}
	}
	return []string{git}
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// readRegular returns nothing for what is missing, would block, or is larger than go allows a go.mod to be.
func readRegular(path string) []byte {
	data, _ := hostfs.ReadSmall(path, 16<<20)
	return data
}

func resolved(paths []protect.Path) (all []protect.Path) {
	for _, p := range paths {
		var links []string
		abs, _ := filepath.Abs(p.Path)
		p.Path = realPath(cmp.Or(abs, p.Path), &links)
		all = append(all, p)
		for _, link := range links {
			all = append(all, protect.Path{Path: link, What: "a link on the way to a protected path", Trusted: p.Trusted})
		}
	}
	return all
}

// RealPath returns an absolute path with its links resolved. It need not exist.
func RealPath(path string) string { return realPath(path, new([]string)) }

// realPath is like [filepath.EvalSymlinks], but allows a path that does not exist, and notes the
// links that it follows.
func realPath(path string, links *[]string) string {
	parent, name := filepath.Split(strings.TrimRight(path, separator))
	if parent == "" || name == "" {
		return filepath.Clean(path)
	}
	parent = realPath(parent, links)
	path = filepath.Join(parent, name)
	target, err := os.Readlink(path)
	if err != nil || len(*links) >= maxLinks {
		return path
	}
	*links = append(*links, path)
	if !filepath.IsAbs(target) {
		target = parent + separator + target // not cleaned: ".." after a link is the target's parent
	}
	return realPath(target, links)
}

const separator = string(filepath.Separator)
