package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// treeMemory is the resident memory, in MiB, of a host and of the processes that it has started.
type treeMemory struct {
	host, store float64
	plugins     []float64
}

// A gauge is the name of a memory figure in Linux's /proc/PID/status.
type gauge string

const (
	nowResident  gauge = "VmRSS"
	peakResident gauge = "VmHWM"
)

// measureTree reads one memory figure of the host with this process id, and of each of its children.
func measureTree(pid int, g gauge) (f treeMemory, err error) {
	f.host, _, err = residentAndParent(fmt.Sprintf("/proc/%d", pid), g)
	if err != nil {
		return f, err
	}
	folders, err := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		resident, parent, err := residentAndParent(folder, g)
		if err != nil || parent != pid { // A process that cannot be read has exited since /proc was listed.
			continue
		}
		command, _ := os.ReadFile(filepath.Join(folder, "cmdline"))
		if strings.Contains(string(command), "__frockhost_store") {
			f.store = resident
		} else {
			f.plugins = append(f.plugins, resident)
		}
	}
	return f, err
}

func residentAndParent(folder string, g gauge) (mib float64, parent int, err error) {
	status, err := os.ReadFile(filepath.Join(folder, "status"))
	if err != nil {
		return 0, 0, err
	}
	var kib int
	for line := range strings.Lines(string(status)) {
		if _, err := fmt.Sscanf(line, string(g)+": %d", &kib); err == nil {
			return float64(kib) / 1024, parent, nil
		}
		// Only the PPid line matches. It comes before the memory figures, so parent is set by the time of the
		// return.
		_, _ = fmt.Sscanf(line, "PPid: %d", &parent)
	}
	return 0, 0, fmt.Errorf("%s/status has no %s", folder, g)
}
