package manage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// A fileSet holds the files that a server needs, by their real paths. A copy keeps their places relative to each
// other, since that is how they find each other.
type fileSet struct {
	// root is the lowest folder that holds all of the set.
	root  string
	files map[string]bool
	// links maps the path of a link to the real path that it leads to.
	links map[string]string
}

func newFileSet() *fileSet { return &fileSet{files: map[string]bool{}, links: map[string]string{}} }

// reach moves the root up until it holds dir. No root holds two drives, which copyTo reports.
func (s *fileSet) reach(dir string) {
	if s.root == "" {
		s.root = dir
	}
	for !hostfs.Within(dir, s.root) && s.root != filepath.Dir(s.root) {
		s.root = filepath.Dir(s.root)
	}
}

// leftOut names the files that would mean something else in a server's folder, or hold credentials.
var leftOut = []string{manifest.FileName, "package-lock.json", ".gitignore", ".gitattributes", ".npmrc", ".env"}

func (s *fileSet) addFile(path string) {
	if !slices.Contains(leftOut, filepath.Base(path)) {
		s.reach(filepath.Dir(path))
		s.files[path] = true
	}
}

// addTree adds the regular files at or below path, apart from other packages. Of a working copy, it also leaves out
// the names that begin with a dot, where tools keep their settings and tokens.
func (s *fileSet) addTree(path string) {
	isWorkingCopy := !isInstalled(path)
	// What cannot be read is left out, and a server that needs it fails its trial.
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, err error) error {
		name := filepath.Base(path)
		switch skip := name == "node_modules" || name == ".git" || isWorkingCopy && strings.HasPrefix(name, "."); {
		case err != nil:
		case skip && d.IsDir():
			return fs.SkipDir
		case !skip && d.Type().IsRegular():
			s.addFile(path)
		}
		return nil
	})
}

// gitSettings make git keep all of a copy byte for byte, whatever the project ignores, since nothing could make the
// copy again on a fresh clone.
var gitSettings = map[string]string{".gitignore": "!*\n", ".gitattributes": "* -text\n"}

func (s *fileSet) copyTo(ctx context.Context, dir string) error {
	for path := range s.files {
		to, err := s.place(path, dir)
		if err == nil {
			err = errors.Join(context.Cause(ctx), copyFile(path, to))
		}
		if err != nil {
			return err
		}
	}
	for path, target := range s.links {
		to, err := s.place(path, dir)
		if err != nil {
			return err
		}
		way, _ := filepath.Rel(filepath.Dir(path), target) // Both are below the root.
		if err := os.Symlink(way, to); err != nil {
			return err
		}
	}
	for name, content := range gitSettings {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// place returns the path in the copy at dir that stands for path, and makes the folders above it.
func (s *fileSet) place(path, dir string) (string, error) {
	name, err := filepath.Rel(s.root, path)
	if err != nil {
		return "", err
	}
	to := filepath.Join(dir, name)
	return to, os.MkdirAll(filepath.Dir(to), 0o777)
}

// isCopied reports whether the copy at dir has the file at path as it is now.
func (s *fileSet) isCopied(path, dir string) bool {
	name, _ := hostfs.Below(s.root, path)
	copied, err := os.ReadFile(filepath.Join(dir, name))
	original, _ := os.ReadFile(path)
	return err == nil && bytes.Equal(copied, original)
}

func copyFile(from, to string) error {
	in, err := hostfs.OpenRegular(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666|info.Mode()&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
