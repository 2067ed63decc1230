// Bench measures frockhost beside its peers, which are other ways to do the same job. Run it inside the
// checkout:
//
//	go run ./bench [-quick] [-json] [-run REGEXP] [-cpuprofile FILE]
//
// docs/performance.md has the method. To add a comparison, write a file like call.go and list its row in rows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"
)

var rows = []row{
	callLatency, callThroughput, largeLatency, stockLatency, hookLatency, mountTime, scriptLatency, speculation,
	pythonLatency, pythonSpeculation, viewLatency, searchCPU, rawLatency, effectLatency,
}

// reportRounds bounds the rounds of sampling for the reports that measure frockhost alone, with no peer.
const reportRounds = 5

type options struct {
	schedule
	rows []row
	// runLengths are the numbers of steps for the report on the agent. With none, that report is left out.
	runLengths []int
	// shapes are the sizes of composition for the report on growth. With none, that report is left out.
	shapes     []shape
	flood      flood // flood sizes the report on large calls, which is left out if it has no callers.
	editSize   int   // editSize is the size of the files for the report on edits. Zero leaves that report out.
	json       bool
	cpuProfile string
}

func main() {
	registerBuiltins()
	var opts options
	quick := flag.Bool("quick", false, "take fewer and shorter samples")
	only := flag.String("run", "", "measure only the rows whose names match this `regexp`")
	flag.BoolVar(&opts.json, "json", false, "print one object of names and ratios")
	flag.StringVar(&opts.cpuProfile, "cpuprofile", "", "then run our side again, and write the host's CPU profile to this `file`")
	flag.Parse()

	opts.schedule = schedule{rounds: 11, sample: time.Second}
	lengths := []int{100, 1000, 10_000}
	if *quick {
		lengths = lengths[:2]
		opts.schedule = schedule{rounds: 5, sample: 200 * time.Millisecond}
	}
	err := opts.choose(*only, lengths)
	if err == nil && flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q: choose rows with -run", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = run(ctx, opts, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// choose selects the benchmark's comparisons (rows) and reports whose names match pattern. For JSON output it
// selects only the rows that set a target for frockhost's figure.
func (o *options) choose(pattern string, runLengths []int) error {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	o.rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return !re.MatchString(r.name) || o.json && r.target == target{}
	})
	if re.MatchString(agentReport) && !o.json {
		o.runLengths = runLengths
	}
	if re.MatchString(growthReport) && !o.json {
		o.shapes = shapes
	}
	if re.MatchString(floodReport) && !o.json {
		o.flood = flood{callers: 64, size: 15_000_000}
	}
	if re.MatchString(editReport) && !o.json {
		o.editSize = 32 << 20
	}
	if len(o.rows)+len(o.runLengths)+len(o.shapes)+o.flood.callers+o.editSize == 0 {
		return fmt.Errorf("-run: no row matches %q", pattern)
	}
	return nil
}

func run(ctx context.Context, opts options, stdout, progress io.Writer) (err error) {
	l, err := newLab(ctx, progress)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	// The report on the agent runs first, because it measures this process's heap, which the others would disturb.
	runs, err := measureAgent(ctx, l, opts.runLengths, min(opts.rounds, reportRounds))
	if err != nil {
		return fmt.Errorf("%s: %w", agentReport, err)
	}
	if err := writeAgentTable(stdout, runs); err != nil {
		return err
	}
	grown, err := measureGrowth(ctx, l, opts.shapes, schedule{rounds: min(opts.rounds, reportRounds), sample: opts.sample})
	if err != nil {
		return fmt.Errorf("%s: %w", growthReport, err)
	}
	if err := writeGrowthTable(stdout, grown); err != nil {
		return err
	}
	if err := reportEdits(ctx, l, opts.editSize, stdout); err != nil {
		return err
	}
	if err := opts.flood.report(ctx, l, stdout); err != nil || len(opts.rows) == 0 {
		return err
	}
	return compare(ctx, l, opts, stdout)
}

func compare(ctx context.Context, l *lab, opts options, stdout io.Writer) (err error) {
	var trials []*trial
	for _, r := range opts.rows {
		t := &trial{row: r}
		t.ours.take, t.peer.take, err = r.setup(ctx, l)
		if errors.Is(err, errSkipped) {
			fmt.Fprintf(l.progress, "%s: %v\n", r.name, err)
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		trials = append(trials, t)
	}
	if err := opts.measure(ctx, trials, l.progress); err != nil {
		return err
	}
	report := writeTable
	if opts.json {
		report = writeJSON
	}
	if err := report(stdout, trials); err != nil || opts.cpuProfile == "" {
		return err
	}
	return opts.profile(ctx, trials, opts.cpuProfile)
}
