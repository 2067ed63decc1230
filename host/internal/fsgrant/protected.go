package fsgrant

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

// Protected returns the paths that no grant opens, as the disk is now. Links are resolved, and each link on the
// way to a protected path is listed too, since replacing the link would replace that path.
//
// Anything named .git is protected as well, at any depth. The list has only the .git of each granted folder.
func Protected(file *composition.File, stateDir string, private ...string) []protect.Path {
	// A grant may start above the project's folder, so the editor files of that folder are protected as well as
	// those of each granted folder.
	paths := append(declared(file, stateDir, private...), editorFiles(file.Dir())...)
	for _, m := range file.Members() {
		if m.Dir != "" {
			for _, path := range buildInputs(m.Dir) {
				paths = append(paths, protect.Path{Path: path, What: "among what package " + m.Source + " is built from"})
			}
		}
		for _, root := range m.Grants.Workspace {
			if _, err := os.Stat(root.Path); err != nil {
				// A granted folder that does not exist is skipped, since protecting paths in it would keep a
				// program from making it.
				continue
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

// editorFiles returns the files in dir that tell an agent or an editor which programs to start. A package that
// wrote such a file could have its own program run with no sandbox, or in the host's place.
func editorFiles(dir string) (paths []protect.Path) {
	for _, name := range []string{
		".mcp.json", ".codex", ".gemini/settings.json",
		".claude/settings.json", ".claude/settings.local.json", ".claude/settings*.json",
		".cursor/mcp.json", ".cursor/hooks.json",
		".vscode/mcp.json", ".vscode/tasks.json", ".vscode/settings.json", "*.code-workspace",
	} {
		paths = append(paths, protect.Path{
			Path: filepath.Join(dir, name), Pattern: strings.Contains(name, "*"), Customary: true,
			What: "where an agent or editor is told which programs to start",
		})
	}
	return paths
}

// WhatState is how a refusal describes a state folder, in [protect.Path.What].
const WhatState = "part of the host's state"

// declared returns the protected paths that follow from the composition and the host's options, with no search
// of the disk. Every hidden path is among them.
func declared(file *composition.File, stateDir string, private ...string) []protect.Path {
	paths := []protect.Path{
		{Path: file.Path(), What: "the composition", Trusted: true},
		{Path: file.LockPath(), What: "the lock", Trusted: true},
		{Path: file.CopiesPath(), What: "among the lock's copies of manifests", Customary: true},
	}
	if stateDir != "" {
		paths = append(paths, protect.Path{Path: stateDir, Hidden: true, What: WhatState})
	}
	// The default state folder is protected even if this host uses another, since a later command may use the
	// default.
	usual := filepath.Join(file.Dir(), statedir.DefaultName)
	if stateDir != "" && usual != stateDir {
		paths = append(paths, protect.Path{Path: usual, Hidden: true, What: WhatState})
	}
	for _, path := range private {
		what := "a secret's file"
		// A private path can be a state folder and not a secret's file. A host that starts packages only to lock
		// or verify them uses a state folder of its own, and lists the real one as private.
		if info, err := os.Stat(path); err == nil && info.IsDir() || filepath.Base(path) == statedir.DefaultName {
			what = WhatState
		}
		paths = append(paths, protect.Path{Path: path, Hidden: true, What: what})
	}
	// /proc shows the host's environment, which holds secrets.
	if runtime.GOOS == "linux" {
		paths = append(paths, protect.Path{Path: "/proc", Hidden: true, What: "a view of the host's processes"})
	}
	for _, name := range slices.Sorted(maps.Keys(file.Secrets())) {
		if path := file.Secrets()[name].File; path != "" {
			paths = append(paths, protect.Path{Path: path, Hidden: true, What: "a secret's file"})
		}
	}
	for _, entry := range file.Trust() {
		for _, path := range entry.Keys {
			paths = append(paths, protect.Path{Path: path, What: "a trusted key"})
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

// Hidden returns the part of [Protected] that matters to a read: the paths that a package may not even read, such
// as secrets' files, and the symbolic links on the way to them.
func Hidden(file *composition.File, stateDir string, private ...string) []protect.Path {
	return resolved(slices.DeleteFunc(declared(file, stateDir, private...), func(p protect.Path) bool { return !p.Hidden }))
}

// gitDirs returns the path of dir's .git and, if that is a file, the git folder that the file names.
func gitDirs(dir string) []string {
	git := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(string(readRegular(git)), "gitdir:"); ok {
		// A program can write a .git file, so its target counts only if it is a real git folder that does not
		// contain dir. Otherwise the program could make the whole workspace read-only.
		target = hostfs.Absolute(dir, strings.TrimSpace(target))
		if !hostfs.Within(hostfs.RealPath(dir), hostfs.RealPath(target)) && readRegular(filepath.Join(target, "HEAD")) != nil {
			return []string{git, target}
		}
	}
	return []string{git}
}

// readRegular returns a file's content, or nil if the file is missing, is not a regular file, or is larger than
// go allows a go.mod to be.
func readRegular(path string) []byte {
	data, _ := hostfs.ReadSmall(path, 16<<20)
	return data
}

func resolved(paths []protect.Path) (all []protect.Path) {
	for _, p := range paths {
		abs, _ := filepath.Abs(p.Path)
		target, links := hostfs.FollowLinks(cmp.Or(abs, p.Path))
		p.Path = target
		all = append(all, p)
		for _, link := range links {
			all = append(all, protect.Path{Path: link, What: "a link on the way to a protected path", Trusted: p.Trusted})
		}
	}
	return all
}

// Writable returns the folders that any package may write, with their links resolved.
func Writable(file *composition.File) (dirs []string) {
	for _, m := range file.Members() {
		for _, root := range m.Grants.Workspace {
			if root.Write {
				dirs = append(dirs, hostfs.RealPath(root.Path))
			}
		}
	}
	return dirs
}

// WritableSymlinkDir reports whether path is reached through a symbolic link that lies in a folder which some
// package may write, and returns that folder. Commands and servers can make links, and must not be able to
// choose in this way what a grant leads to.
func WritableSymlinkDir(file *composition.File, path string) (dir string, ok bool) {
	_, links := hostfs.FollowLinks(path)
	for _, link := range links {
		for _, dir := range Writable(file) {
			if hostfs.Within(link, dir) {
				return dir, true
			}
		}
	}
	return "", false
}
