package workspace

import (
	"os"
	"slices"
	"syscall"
)

// direntsOf lists a folder without making a system call for each entry.
func direntsOf(dir *os.File) ([]dirent, error) {
	// The folder is opened again, because ReadDir on a file that came from an os.Root would stat every entry.
	fd, err := syscall.Openat(int(dir.Fd()), ".", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	again := os.NewFile(uintptr(fd), dir.Name())
	defer again.Close()
	entries, err := again.ReadDir(0)
	all := make([]dirent, len(entries))
	for i, entry := range entries {
		all[i] = dirent{entry.Name(), entry.Type().IsRegular()}
	}
	return all, err
}

// readSmall returns the content of a small regular file, unless it has other hard links or is a hidden file
// mounted under this name. The text is valid until the next call. readSmall makes system calls directly, since an
// os.File doubles the cost of reading a small file.
func (s *searchFilter) readSmall(name string) (text []byte, ok bool) {
	const flags = syscall.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK | syscall.O_NOCTTY | syscall.O_CLOEXEC
	fd, err := syscall.Openat(int(s.dir.Fd()), name, flags, 0)
	if err != nil {
		return nil, false
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	err = syscall.Fstat(fd, &stat)
	if err != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG || stat.Size > maxFilteredFile || !s.place.root.rules.JudgedByName(&stat) {
		return nil, false
	}
	size := int(stat.Size)
	s.buffer = slices.Grow(s.buffer, size+1)
	// Asking for one byte more than the file's size shows whether the file has grown.
	n, err := syscall.Read(fd, s.buffer[:size+1])
	if err != nil || n != size {
		return nil, false
	}
	return s.buffer[:n], true
}
