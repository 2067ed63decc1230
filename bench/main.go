// Bench measures frockhost beside its peers. Run it inside the checkout:
//
//	go run ./bench [-quick] [-json] [-run REGEXP] [-cpuprofile FILE]
//
// docs/performance.md has the method. To add a row, write a file like call.go and list it in rows.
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

var rows = []row{callLatency, callThroughput}

type options struct {
	schedule
	rows       []row
	json       bool
	cpuProfile string
}

func main() {
	var opts options
	quick := flag.Bool("quick", false, "take fewer and shorter samples")
	only := flag.String("run", "", "measure only the rows whose names match this `regexp`")
	flag.BoolVar(&opts.json, "json", false, "print one object of names and ratios")
	flag.StringVar(&opts.cpuProfile, "cpuprofile", "", "then run our side again, and write the host's CPU profile to this `file`")
	flag.Parse()

	opts.schedule = schedule{rounds: 11, sample: time.Second}
	if *quick {
		opts.schedule = schedule{rounds: 5, sample: 200 * time.Millisecond}
	}
	var err error
	if opts.rows, err = matching(*only); err == nil && flag.NArg() > 0 {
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

func matching(pattern string) ([]row, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !re.MatchString(r.name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-run: no row matches %q", pattern)
	}
	return chosen, nil
}

func run(ctx context.Context, opts options, stdout, progress io.Writer) (err error) {
	l, err := newLab(ctx, progress)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	trials := make([]*trial, len(opts.rows))
	for i, r := range opts.rows {
		t := &trial{row: r}
		if t.ours.take, t.peer.take, err = r.setup(ctx, l); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		trials[i] = t
	}
	if err := opts.measure(ctx, trials, progress); err != nil {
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
