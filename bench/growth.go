package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"text/tabwriter"
	"time"
)

const growthReport = "growth"

// A shape is the size of a composition: how many packages with tools it has, and how many with hooks.
type shape struct{ packages, hooks int }

var shapes = []shape{{1, 0}, {10, 0}, {100, 0}, {1, 1}, {1, 10}}

// A growth is one line of the report on growth: a size of composition, and its figures from each round.
type growth struct {
	shape
	file string

	mountMicros, callMicros, hostMiB, storeMiB, pluginMiB, totalMiB []float64
}

func measureGrowth(ctx context.Context, l *lab, shapes []shape, s schedule) ([]*growth, error) {
	var all []*growth
	for _, shape := range shapes {
		file, err := l.lock(ctx, "", slices.Concat(slices.Repeat([]string{"echo"}, shape.packages), slices.Repeat([]string{"hook"}, shape.hooks))...)
		if err != nil {
			return nil, err
		}
		all = append(all, &growth{shape: shape, file: file})
	}
	for range s.rounds {
		for _, g := range all {
			if err := errors.Join(emptyStore(g.file), g.sampleMemory(ctx, l, s.sample), g.sampleTime(ctx, s.sample)); err != nil {
				return nil, fmt.Errorf("%d packages and %d hooks: %w", g.packages, g.hooks, err)
			}
		}
	}
	return all, nil
}

func (g *growth) sampleTime(ctx context.Context, d time.Duration) (err error) {
	mount, err := startTime(openHost(g.file))(ctx, d)
	if err != nil {
		return err
	}
	h, r, err := open(ctx, g.file, nil)
	if err != nil {
		return err
	}
	call, err := latency(small.through(toolEcho(r, "echo")))(ctx, d)
	g.mountMicros, g.callMicros = append(g.mountMicros, mount), append(g.callMicros, call)
	return errors.Join(err, h.Close())
}

// sampleMemory measures the memory of `frockhost serve` and its children, once it has answered one call and
// then been idle for d.
func (g *growth) sampleMemory(ctx context.Context, l *lab, d time.Duration) (err error) {
	program, err := l.buildHost(ctx)
	if err != nil {
		return err
	}
	serve := exec.Command(program, "-f", g.file, "serve")
	session, err := connectMCP(ctx, serve)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	if err := small.through(sessionEcho(session))(ctx); err != nil {
		return err
	}
	time.Sleep(d)

	f, err := measureTree(serve.Process.Pid, nowResident)
	if err != nil {
		return err
	} else if len(f.plugins) != g.packages+g.hooks {
		return fmt.Errorf("the host has %d plugins below it", len(f.plugins))
	}
	// The plugins' resident sizes are added up in full. Here they are copies of one program and share pages,
	// but the plugins of a real composition would not.
	var resident float64
	for _, p := range f.plugins {
		resident += p
	}
	g.hostMiB, g.pluginMiB = append(g.hostMiB, f.host), append(g.pluginMiB, resident/float64(len(f.plugins)))
	g.storeMiB, g.totalMiB = append(g.storeMiB, f.store), append(g.totalMiB, f.host+f.store+resident)
	return nil
}

func writeGrowthTable(w io.Writer, all []*growth) error {
	if len(all) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s\n\npackages\thooks\tmount\tcall\thost\tstore\teach plugin\tin all\n", growthReport)
	for _, g := range all {
		fmt.Fprintf(table, "%d\t%d\t%.0f ms\t%.0f µs\t%.1f MiB\t%.1f MiB\t%.1f MiB\t%.0f MiB\n", g.packages, g.hooks,
			median(g.mountMicros)/1000, median(g.callMicros), median(g.hostMiB), median(g.storeMiB), median(g.pluginMiB), median(g.totalMiB))
	}
	fmt.Fprintln(table)
	return table.Flush()
}
