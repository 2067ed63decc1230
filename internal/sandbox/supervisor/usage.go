//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// tick is the unit of CPU times in /proc, which is the same on every kernel.
	tick = 10 * time.Millisecond
	// threadCost is roughly how many bytes the kernel spends on a thread.
	threadCost = 32 << 10
)

type process struct {
	id, parent int
	threads    int64
	// own is the CPU time of the process itself, and reaped is that of the children it has waited for.
	own, reaped time.Duration
}

// Usage returns the CPU time and the memory of the descendants of the supervisor whose id is pid in the proc
// file system at dir. It races with those processes, so it can miss one that is just ending. If the simple sum
// of their memory exceeds limit, Usage measures again and counts shared pages only once.
func Usage(dir string, pid int, limit int64) (cpu time.Duration, memory int64, err error) {
	children := map[int][]process{}
	found := false
	for _, p := range processes(dir) {
		if p.id == pid {
			cpu, found = p.reaped, true
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	if !found {
		return 0, 0, os.ErrProcessDone
	}
	tree := children[pid]
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].id]...)
		cpu += tree[i].own + tree[i].reaped
	}
	memory = held(dir, tree, false)
	if limit > 0 && memory > limit {
		memory = held(dir, tree, true)
	}
	return cpu, memory, nil
}

// held returns the memory that the processes hold together. If divide is set, a shared page is divided among
// its users, which costs a walk of the page tables.
func held(dir string, tree []process, divide bool) (total int64) {
	for _, p := range tree {
		total += p.threads * threadCost
		// Any one thread reports the memory of its whole process, except a first thread that has exited. So the
		// first thread that reports anything is used.
		tasks := dir + "/" + strconv.Itoa(p.id) + "/task/"
		for _, id := range numbered(tasks) {
			task := tasks + strconv.Itoa(id)
			size, ok := sum(task+"/status", "RssAnon", "RssShmem", "VmSwap", "VmPTE")
			if !ok {
				continue
			}
			if divide {
				if share, ok := sum(task+"/smaps_rollup", "Pss_Anon", "Pss_Shmem", "SwapPss"); ok {
					tables, _ := sum(task+"/status", "VmPTE")
					size = share + tables
				}
			}
			total += size
			break
		}
	}
	return total
}

// sum adds up, in bytes, the "key: N kB" lines of a /proc file that have one of keys, and reports whether there
// were any.
func sum(path string, keys ...string) (size int64, ok bool) {
	// The read fails if the process is gone, and then nothing is counted.
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); slices.Contains(keys, key) {
			size, ok = size+number(strings.Trim(value, " \tkB\n"))<<10, true
		}
	}
	return size, ok
}

func processes(dir string) (all []process) {
	for _, id := range numbered(dir) {
		stat, _ := os.ReadFile(dir + "/" + strconv.Itoa(id) + "/stat")
		// The fields are read after the last bracket, since the name before it is the process's own choice and
		// may hold spaces or brackets.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 18 {
			// The process ended before its stat file could be read.
			continue
		}
		// field returns a field of the stat file by its number in proc_pid_stat(5).
		field := func(n int) int64 { return number(fields[n-3]) }
		all = append(all, process{
			id: id, parent: int(field(4)), threads: field(20),
			own:    time.Duration(field(14)+field(15)) * tick,
			reaped: time.Duration(field(16)+field(17)) * tick,
		})
	}
	return all
}

// numbered lists the entries of dir whose names are numbers.
func numbered(dir string) (ids []int) {
	// The listing fails if the folder's process is gone, and then there are no entries.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if id, err := strconv.Atoi(e.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func number(s string) int64 {
	// The number comes from a file in /proc, which the kernel writes, so it always parses.
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
