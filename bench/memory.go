package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A family is the resident MiB of a host and of the processes that it has started.
type family struct {
	host, store float64
	plugins     []float64
}

// A gauge names a line of a process's status in Linux's /proc.
type gauge string

const (
	nowResident  gauge = "VmRSS"
	peakResident gauge = "VmHWM"
)

// familyMemory measures the host pid.
func familyMemory(pid int, g gauge) (f family, err error) {
	f.host, _, err = residentAndParent(fmt.Sprintf("/proc/%d", pid), g)
	if err != nil {
		return f, err
	}
	folders, err := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		resident, parent, err := residentAndParent(folder, g)
		if err != nil || parent != pid { // other processes come and go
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
		_, _ = fmt.Sscanf(line, "PPid: %d", &parent) // one line has it, before the other
	}
	return 0, 0, fmt.Errorf("%s/status has no %s", folder, g)
}
