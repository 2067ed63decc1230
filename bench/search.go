package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// searchedFolders is how many folders, of 100 small files each, the row searchCPU searches.
var searchedFolders = 1000

// searchCPU compares the CPU time of search_files, in the host and its plugin together, with that of grep -r.
var searchCPU = row{
	name: "searchCPU", unit: "ms", target: atMost(2),
	setup: func(ctx context.Context, l *lab) (sampler, sampler, error) {
		if _, err := exec.LookPath("grep"); err != nil {
			return nil, nil, fmt.Errorf("%w: its peer is grep", errSkipped)
		}
		project := filepath.Join(l.scratch, "search")
		if err := writeHaystack(filepath.Join(project, "tree")); err != nil {
			return nil, nil, err
		}
		ours, err := searchFiles(ctx, l, project)
		return ours, grep(filepath.Join(project, "tree")), err
	},
}

const haystackMatch = "z.txt:1:needle"

func writeHaystack(tree string) error {
	hay := []byte(strings.Repeat("hello world\n", 40))
	for d := range searchedFolders {
		dir := filepath.Join(tree, "src", fmt.Sprint("d", d/30), fmt.Sprint("e", d))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		for i := range 100 {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("f%d.txt", i)), hay, 0o600); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(tree, "z.txt"), []byte("needle\n"), 0o600)
}

func searchFiles(ctx context.Context, l *lab, project string) (sampler, error) {
	const text = `version: 1
packages:
  - {source: "builtin:files", grants: {workspace: [{path: ./tree}]}, limits: {deadline: 5m}}
`
	r, err := l.openProject(ctx, project, text)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, _ time.Duration) (float64, error) {
		before := treeCPU()
		res, err := r.Call(ctx, "search_files", json.RawMessage(`{"pattern":"needle"}`))
		if err == nil && res.Content != haystackMatch {
			err = errors.New("search_files answered " + res.Content)
		}
		return milliseconds(treeCPU() - before), err
	}, nil
}

func grep(tree string) sampler {
	return func(ctx context.Context, _ time.Duration) (float64, error) {
		cmd := exec.CommandContext(ctx, "grep", "-rn", "needle")
		cmd.Dir = tree
		out, err := cmd.Output()
		if err != nil || string(out) != haystackMatch+"\n" {
			return 0, errors.Join(fmt.Errorf("grep answered %q", out), err)
		}
		return milliseconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()), nil
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// treeCPU returns the CPU time that this process and its living children have used so far, from Linux's /proc.
func treeCPU() (total time.Duration) {
	const tick = 10 * time.Millisecond
	// These are indexes of fields in /proc/PID/stat, counted from the field after the program's name.
	const parent, user, system = 1, 11, 12
	self := strconv.Itoa(os.Getpid())
	folders, _ := filepath.Glob("/proc/[0-9]*") // Glob fails only on a malformed pattern.
	for _, folder := range folders {
		// A process that has exited since /proc was listed reads as empty, and is skipped.
		data, _ := os.ReadFile(filepath.Join(folder, "stat"))
		stat := string(data)
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		if len(fields) <= system || fields[parent] != self && filepath.Base(folder) != self {
			continue
		}
		var inUser, inSystem int
		// The scan cannot fail, since the kernel writes numbers in these fields.
		_, _ = fmt.Sscan(fields[user]+" "+fields[system], &inUser, &inSystem)
		total += time.Duration(inUser+inSystem) * tick
	}
	return total
}
