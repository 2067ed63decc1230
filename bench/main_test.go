package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestMain(m *testing.M) {
	registerBuiltins()
	// A tree of 100 folders is quick to search, yet takes enough CPU time for the kernel to count.
	searchedFolders = 100
	os.Exit(m.Run())
}

func TestARowWithoutItsPeerIsSkipped(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var out, progress bytes.Buffer
	opts := options{schedule: schedule{rounds: 1}, rows: []row{scriptLatency, pythonLatency, pythonSpeculation}, json: true}
	if err := compare(t.Context(), &lab{progress: &progress}, opts, &out); err != nil {
		t.Fatal(err)
	}
	for _, reason := range []string{
		"scriptLatency: skipped: its peer is Node.js", "pythonLatency: skipped: it needs a python3", "pythonSpeculation: skipped: it needs a python3",
	} {
		if out.String() != "{}\n" || !strings.Contains(progress.String(), reason) {
			t.Errorf("got %q, after %q, which should say %q", &out, &progress, reason)
		}
	}
}

// The figures depend on the machine, so this test checks only that every row gives one.
func TestEveryRowRuns(t *testing.T) {
	needSandbox(t)
	opts := options{schedule: schedule{rounds: 1}, rows: rows, json: true, cpuProfile: filepath.Join(t.TempDir(), "cpu.prof")}
	var out bytes.Buffer
	var progress strings.Builder
	if err := run(t.Context(), opts, &out, io.MultiWriter(&progress, t.Output())); err != nil {
		t.Fatal(err)
	}
	var ratios map[string]float64
	if err := json.Unmarshal(out.Bytes(), &ratios); err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	for _, r := range rows {
		if ratios[r.name] <= 0 && !strings.Contains(progress.String(), r.name+": skipped") {
			t.Errorf("no ratio for %s in %s", r.name, &out)
		}
	}
	if profile, err := os.ReadFile(opts.cpuProfile); len(profile) == 0 {
		t.Errorf("no profile: %v", err)
	}
}

func TestSidesAlternateAndGiveMedians(t *testing.T) {
	var order string
	replay := func(name string, figures ...float64) side {
		return side{take: func(context.Context, time.Duration) (next float64, _ error) {
			order += name
			next, figures = figures[0], figures[1:]
			return next, nil
		}}
	}
	trials := []*trial{
		{row{name: "first", unit: "µs", target: atMost(0.5)}, replay("a", 99, 1, 9, 2), replay("A", 99, 10, 10, 10)},
		{row{name: "second", unit: "calls/s", target: atLeast(6)}, replay("b", 0, 5, 5, 5), replay("B", 9, 1, 1, 1)},
	}
	if err := (schedule{rounds: 3}).measure(t.Context(), trials, io.Discard); err != nil {
		t.Fatal(err)
	}
	if want := "aAbBAaBbaAbBAaBb"; order != want {
		t.Errorf("sampled in the order %s, want %s", order, want)
	}
	var table strings.Builder
	if err := writeTable(&table, trials); err != nil {
		t.Fatal(err)
	}
	const want = "first 2 µs 10 µs 0.2 0.1 to 0.9 ≤ 0.5, met second 5 calls/s 1 calls/s 5 5 to 5 ≥ 6, MISSED"
	if !strings.HasSuffix(strings.Join(strings.Fields(table.String()), " "), want) {
		t.Errorf("got\n%swant %s", &table, want)
	}
}

func TestSamplers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		millisecond := func(context.Context) error { time.Sleep(time.Millisecond); return nil }
		if got, err := latency(millisecond)(t.Context(), time.Second); got != 1000 || err != nil {
			t.Errorf("latency = %v, %v; want 1000 µs", got, err)
		}
		if got, err := throughput(4, millisecond)(t.Context(), time.Second); got != 4000 || err != nil {
			t.Errorf("throughput = %v, %v; want 4000 a second", got, err)
		}
		broken := func(context.Context) error { return io.EOF }
		for _, take := range []sampler{latency(broken), throughput(4, broken)} {
			if _, err := take(t.Context(), time.Second); !errors.Is(err, io.EOF) {
				t.Errorf("got %v, want the operation's error", err)
			}
		}
	})
}

func TestJSONHasOnlyTheRowsWithTargets(t *testing.T) {
	table, object := options{}, options{json: true}
	if err := errors.Join(table.choose("", []int{100}), object.choose("", []int{100})); err != nil {
		t.Fatal(err)
	}
	if len(table.rows) != len(rows) || table.runLengths == nil || table.shapes == nil {
		t.Errorf("the table leaves something out: %+v", table)
	}
	var names []string
	for _, r := range object.rows {
		names = append(names, r.name)
	}
	const want = "callLatency callThroughput largeLatency stockLatency hookLatency mountTime scriptLatency speculation " +
		"pythonLatency pythonSpeculation viewLatency searchCPU"
	if got := strings.Join(names, " "); got != want || object.runLengths != nil || object.shapes != nil {
		t.Errorf("JSON has %s, %v and %v", got, object.runLengths, object.shapes)
	}
}
