package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// familyMemory returns the resident MiB of a process and of each of its children, from Linux's /proc.
func familyMemory(pid int) (own float64, children []float64, err error) {
	own, _, err = residentAndParent(fmt.Sprintf("/proc/%d", pid))
	if err != nil {
		return 0, nil, err
	}
	folders, err := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		// Other processes come and go.
		if resident, parent, err := residentAndParent(folder); err == nil && parent == pid {
			children = append(children, resident)
		}
	}
	return own, children, err
}

func residentAndParent(folder string) (mib float64, parent int, err error) {
	status, err := os.ReadFile(filepath.Join(folder, "status"))
	if err != nil {
		return 0, 0, err
	}
	var kib int
	for line := range strings.Lines(string(status)) {
		if _, err := fmt.Sscanf(line, "VmRSS: %d", &kib); err == nil {
			return float64(kib) / 1024, parent, nil
		}
		_, _ = fmt.Sscanf(line, "PPid: %d", &parent) // one line has it, before the other
	}
	return 0, 0, fmt.Errorf("%s/status has no VmRSS", folder)
}
