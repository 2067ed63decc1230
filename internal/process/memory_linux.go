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
	// threadCost and fileCost are roughly how many bytes the kernel spends on a thread and on a file.
	threadCost = 32 << 10
	fileCost   = 4 << 10

	// maxFiles and maxDepth limit a plugin's temporary folder, and so the work that measuring it can cost the
	// host.
	maxFiles = 10_000
	maxDepth = 32
)

var errTooManyFiles = fmt.Errorf("its temporary folder has more than %d files or %d levels", maxFiles, maxDepth)

// A usage is the memory that one process holds. Measuring races with the process, so whatever vanishes
// meanwhile is simply not counted.
type usage struct {
	// private is the size of the process's heap, stacks and page tables, whether swapped out or not.
	private int64
	// shared holds the size of each temporary file and shared mapping, by file, so that each counts once.
	shared  map[fileID]int64
	entries int
}

type fileID struct{ device, inode uint64 }

// checkMemory returns a *LimitError if the process holds more than limit.
func checkMemory(pid int, dir string, limit int64) error {
	u := usage{shared: map[fileID]int64{}}
	proc, ok := u.addPrivate(pid)
	if !ok {
		// The process is exiting, so there is nothing to measure.
		return nil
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

// addPrivate adds the private memory of the process pid, and returns the folder in /proc that it read. If the
// first thread has exited, the process's own folder shows nothing, so another thread's folder is used.
func (u *usage) addPrivate(pid int) (proc string, ok bool) {
	proc = "/proc/" + strconv.Itoa(pid)
	if u.addStatus(proc) {
		return proc, true
	}
	// Glob fails only for a malformed pattern.
	threads, _ := filepath.Glob(proc + "/task/*")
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
		// The number comes from the kernel's status file, so it always parses.
		n, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
		u.private += n * unit
	}
	return true
}

// addFolder counts the files below the folder called name in the open folder parent. It goes by descriptors and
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
	// Listing fails if the folder is empty or gone, and then there is nothing to count.
	names, _ := dir.Readdirnames(maxFiles + 1)
	u.entries += len(names)
	if u.entries > maxFiles {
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

// unreadable returns an error if err shows that the plugin has made a folder unreadable, since such a folder
// could hide any amount. It returns nil for a folder that is simply gone.
func unreadable(err error) error {
	if errors.Is(err, unix.EACCES) {
		return errors.New("it made a temporary folder that cannot be read, and so cannot be measured")
	}
	return nil
}

func (u *usage) addFile(stat *unix.Stat_t) {
	u.shared[fileID{stat.Dev, stat.Ino}] = max(stat.Blocks*512, fileCost)
}

// addDeletedFiles counts the files that the process has open but that no longer have a name.
func (u *usage) addDeletedFiles(proc string) {
	// Listing fails if the process is exiting, and then there is nothing to count.
	descriptors, _ := os.ReadDir(proc + "/fd")
	for _, d := range descriptors {
		var stat unix.Stat_t
		if unix.Stat(proc+"/fd/"+d.Name(), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 0 {
			u.addFile(&stat)
		}
	}
}

// addMappings counts shared anonymous memory, and deleted temporary files that only a mapping keeps alive. Each
// counts with its mapped size whether it is resident or not, since its pages can leave the process's resident
// set without being freed.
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
		// Only shared mappings and temporary files count. The program and its libraries may have been deleted
		// too, but they are mapped privately from other folders.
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
