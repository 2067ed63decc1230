package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A row of the benchmark's table compares frockhost with one peer at one job.
type row struct {
	name, unit string
	target     target
	// waits marks a row whose samples consist of seconds of waiting. To save time, frockhost and its peer are
	// sampled at the same time for such a row, and only in every fifth round.
	waits bool
	// setup starts the two things that the row compares, frockhost and its peer. Both run until the lab closes.
	setup func(context.Context, *lab) (ours, peer sampler, err error)
}

// errSkipped is wrapped by the error of a row's setup when this machine lacks the peer. The row is then left
// out.
var errSkipped = errors.New("skipped")

// A target bounds the ratio of frockhost's figure to the peer's. The zero value means that a row has no
// target.
type target struct {
	ratio   float64
	atLeast bool
}

func atMost(ratio float64) target  { return target{ratio: ratio} }
func atLeast(ratio float64) target { return target{ratio: ratio, atLeast: true} }

// A trial is a benchmark row whose processes have been started, with the measurements taken so far.
type trial struct {
	row
	ours, peer side
}

type side struct {
	take    sampler
	figures []float64
}

func (t *trial) ratio() float64 { return median(t.ours.figures) / median(t.peer.figures) }

// A schedule says how many samples to take of frockhost and of its peer in each row, and how long each lasts.
type schedule struct {
	rounds int
	sample time.Duration
}

// measure samples both sides of every trial in each round, so that a slow spell of the machine affects all
// alike. The sides take turns to go first, and round 0 only warms them up.
func (s schedule) measure(ctx context.Context, trials []*trial, progress io.Writer) error {
	fmt.Fprintf(progress, "measuring %d rounds\n", s.rounds)
	for round := range s.rounds + 1 {
		for _, t := range trials {
			if t.waits {
				if err := t.sampleTogether(ctx, round); err != nil {
					return fmt.Errorf("%s: %w", t.name, err)
				}
				continue
			}
			sides := []*side{&t.ours, &t.peer}
			if round%2 == 1 {
				slices.Reverse(sides)
			}
			for _, side := range sides {
				// The clients of frockhost and of its peer both live in this process. Garbage is collected before
				// each sample, so that neither pays for the other's.
				runtime.GC()
				figure, err := side.take(ctx, s.sample)
				if err != nil {
					return fmt.Errorf("%s: %w", t.name, err)
				}
				if round > 0 {
					side.figures = append(side.figures, figure)
				}
			}
		}
	}
	return nil
}

func (t *trial) sampleTogether(ctx context.Context, round int) error {
	if round%5 != 1 {
		return nil
	}
	var group errgroup.Group
	for _, side := range []*side{&t.ours, &t.peer} {
		group.Go(func() error {
			figure, err := side.take(ctx, 0)
			side.figures = append(side.figures, figure)
			return err
		})
	}
	return group.Wait()
}

// profile writes a CPU profile of frockhost's side of each row. It samples again after the measurements, so
// that the profile shows no peer and does not slow the reported figures.
func (s schedule) profile(ctx context.Context, trials []*trial, path string) (err error) {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := pprof.StartCPUProfile(f); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	for _, t := range trials {
		if t.waits {
			continue
		}
		if _, err := t.ours.take(ctx, time.Duration(s.rounds)*s.sample); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}
