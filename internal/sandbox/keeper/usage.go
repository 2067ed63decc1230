//go:build linux && (amd64 || arm64)

package keeper

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tick       = 10 * time.Millisecond // the unit of times in /proc, on every kernel
	threadCost = 32 << 10              // what the kernel spends on one, roughly
)

type process struct {
	id, parent  int
	threads     int64
	own, reaped time.Duration // CPU time
}

// Usage measures the descendants of the keeper whose id is pid in the proc
// file system at dir. It races with them, so it can miss one that is just
// ending. Pages that several share count once if the sum would exceed limit.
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
	family := children[pid]
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].id]...)
		cpu += family[i].own + family[i].reaped
	}
	if memory = held(dir, family, false); limit > 0 && memory > limit {
		memory = held(dir, family, true)
	}
	return cpu, memory, nil
}

// held sums the family's memory. Dividing shared pages takes a walk of the page tables.
func held(dir string, family []process, divide bool) (total int64) {
	for _, p := range family {
		total += p.threads * threadCost
		// Any thread tells of them all, except a first one that has exited.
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

// sum adds up the "key: N kB" lines of a file, and reports whether it had any.
func sum(path string, keys ...string) (size int64, ok bool) {
	text, _ := os.ReadFile(path) // fails if the process is gone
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
		// The name before the last bracket is the process's own choice.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 18 {
			continue // it is gone
		}
		field := func(n int) int64 { return number(fields[n-3]) } // as proc_pid_stat(5) numbers them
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
	entries, _ := os.ReadDir(dir) // fails if the process is gone
	for _, e := range entries {
		if id, err := strconv.Atoi(e.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64) // the kernel writes a number
	return n
}
