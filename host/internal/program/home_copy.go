package program

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/frockhost/frockhost/internal/statedir"
)

// CopyHome copies the home folder from to the path to, unless that path exists. The copy appears whole or not at
// all, and has the files, folders and links that the home's own program can read.
func CopyHome(from, to string) error {
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(to), "copy-")
	if err != nil {
		return err
	}
	err = copyInto(partial, from)
	if err == nil {
		err = os.Rename(partial, to)
	}
	if err != nil {
		return errors.Join(err, statedir.RemoveAll(partial))
	}
	return nil
}

// copyInto copies the content of home into dir. It reads through an os.Root because the home's program may be
// running, and a link that the program puts in a file's place must not lead the host outside the home.
func copyInto(dir, home string) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = copyEntry(root, name, entry.Type(), filepath.Join(dir, name))
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			// The program has just removed this entry or made it unreadable, so the copy goes without it.
			return nil
		}
		return err
	})
}

func copyEntry(root *os.Root, name string, kind fs.FileMode, to string) error {
	switch {
	case kind.IsDir():
		return os.MkdirAll(to, 0o700)
	case kind&fs.ModeSymlink != 0:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case kind.IsRegular():
		return copyFile(root, name, to)
	}
	// Sockets and pipes are not copied, since they hold no data.
	return nil
}

func copyFile(root *os.Root, name, to string) error {
	// O_NONBLOCK keeps the open from hanging if the program has replaced the file with a pipe.
	in, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(in, info.Size()))
	return errors.Join(err, out.Close())
}
