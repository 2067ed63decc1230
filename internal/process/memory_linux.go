package process

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// What the kernel spends on a thread and on a file, roughly.
	threadCost = 32 << 10
	fileCost   = 4 << 10

	// These bound the work that a plugin can give the host at each look.
	maxFiles = 10_000
	maxDepth = 32
)

var errTooManyFiles = fmt.Errorf("its temporary folder has more than %d files or %d levels", maxFiles, maxDepth)

// usage is the memory that one process holds. Measuring races with the
// process, so what vanishes meanwhile is simply not counted.
type usage struct {
	private int64            // heap, stacks and page tables, swapped out or not
	shared  map[fileID]int64 // temporary files and shared mappings, each counted once
	entries int
}

type fileID struct{ device, inode uint64 }

// checkMemory returns a *LimitError if the process holds more than limit.
func checkMemory(pid int, dir string, limit int64) error {
	u := usage{shared: map[fileID]int64{}}
	proc, ok := u.addPrivate(pid)
	if !ok {
		return nil // it is exiting
	}
	if err := u.addFolder(unix.AT_FDCWD, dir, 0); err != nil {
		return memoryError(limit, err.Error())
	}
	u.addDeletedFiles(proc)
	u.addMappings(proc)

	var shared int64
	for _, bytes := range u.shared {
		shared += bytes
	}
	if u.private+shared <= limit {
		return nil
	}
	return memoryError(limit, fmt.Sprintf("it held %s of heap and %s of temporary files and shared mappings", size(u.private), size(shared)))
}

// addPrivate returns the folder in /proc that it read. That is another
// thread's if the first has exited, since the process's own then shows nothing.
func (u *usage) addPrivate(pid int) (proc string, ok bool) {
	proc = "/proc/" + strconv.Itoa(pid)
	if u.addStatus(proc) {
		return proc, true
	}
	threads, _ := filepath.Glob(proc + "/task/*") // the pattern is valid
	for _, thread := range threads {
		if u.addStatus(thread) {
			return thread, true
		}
	}
	return "", false
}

func (u *usage) addStatus(proc string) bool {
	status, err := os.ReadFile(proc + "/status")
	if err != nil || !strings.Contains(string(status), "\nRssAnon:") {
		return false
	}
	for line := range strings.Lines(string(status)) {
		key, value, _ := strings.Cut(line, ":")
		var unit int64
		switch key {
		case "RssAnon", "VmSwap", "VmPTE":
			unit = 1 << 10
		case "Threads":
			unit = threadCost
		default:
			continue
		}
		n, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64) // the kernel writes a number
		u.private += n * unit
	}
	return true
}

// addFolder counts what is below name in parent. It goes by descriptors and
// follows no link, so the plugin cannot lead it elsewhere.
func (u *usage) addFolder(parent int, name string, depth int) error {
	if depth > maxDepth {
		return errTooManyFiles
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unreadable(err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFiles + 1) // fails if it is empty or gone
	if u.entries += len(names); u.entries > maxFiles {
		return errTooManyFiles
	}
	for _, name := range names {
		var stat unix.Stat_t
		if err := unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			if err := unreadable(err); err != nil {
				return err
			}
			continue
		}
		u.addFile(&stat)
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			if err := u.addFolder(fd, name, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// unreadable tells a folder that could hide any amount from one that is gone.
func unreadable(err error) error {
	if errors.Is(err, unix.EACCES) {
		return errors.New("it made a temporary folder that cannot be read, and so cannot be measured")
	}
	return nil
}

func (u *usage) addFile(stat *unix.Stat_t) {
	u.shared[fileID{stat.Dev, stat.Ino}] = max(stat.Blocks*512, fileCost)
}

// addDeletedFiles counts files that are open but have no name.
func (u *usage) addDeletedFiles(proc string) {
	descriptors, _ := os.ReadDir(proc + "/fd") // fails if it is exiting
	for _, d := range descriptors {
		var stat unix.Stat_t
		if unix.Stat(proc+"/fd/"+d.Name(), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 0 {
			u.addFile(&stat)
		}
	}
}

// addMappings counts shared anonymous memory, and deleted temporary files that
// only a mapping keeps. Each counts as far as it is mapped, resident or not:
// its pages can leave the process's resident set without being freed.
func (u *usage) addMappings(proc string) {
	maps, err := os.Open(proc + "/maps")
	if err != nil {
		return
	}
	defer maps.Close()
	mapped := map[fileID]int64{}
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		line := lines.Text()
		if !strings.HasSuffix(line, " (deleted)") {
			continue
		}
		var (
			start, end, offset, inode uint64
			major, minor              uint32
			mode                      string
		)
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %x:%x %d", &start, &end, &mode, &offset, &major, &minor, &inode); err != nil {
			continue
		}
		// The program and its libraries may be deleted too, but they are private and elsewhere.
		if strings.HasSuffix(mode, "s") || strings.Contains(line, "/"+folderPrefix) {
			id := fileID{unix.Mkdev(major, minor), inode}
			mapped[id] = max(mapped[id], int64(min(offset+end-start, 1<<40)))
		}
	}
	for id, bytes := range mapped {
		if _, measured := u.shared[id]; !measured {
			u.shared[id] = bytes
		}
	}
}
