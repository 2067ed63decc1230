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

// A row compares frockhost with one peer at one job.
type row struct {
	name, unit string
	target     target
	// waits marks a row whose samples are seconds of waiting. Its sides are sampled at the same time, in
	// every fifth round.
	waits bool
	// setup starts both sides, which run until the lab closes.
	setup func(context.Context, *lab) (ours, peer sampler, err error)
}

// errSkipped is wrapped by the error of a setup that lacks its peer. The row is left out.
var errSkipped = errors.New("skipped")

// A target bounds the ratio of our figure to the peer's. The zero target is none.
type target struct {
	ratio   float64
	atLeast bool
}

func atMost(ratio float64) target  { return target{ratio: ratio} }
func atLeast(ratio float64) target { return target{ratio: ratio, atLeast: true} }

// A trial is a row that has been set up, and its figures so far.
type trial struct {
	row
	ours, peer side
}

type side struct {
	take    sampler
	figures []float64
}

func (t *trial) ratio() float64 { return median(t.ours.figures) / median(t.peer.figures) }

// A schedule says how many samples to take of each side, and how long each lasts.
type schedule struct {
	rounds int
	sample time.Duration
}

// measure samples both sides of every trial in each round, so that a slow spell of the machine
// falls on all alike. The sides take turns to go first, and round 0 only warms them up.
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
				runtime.GC() // both clients live in this process, and neither pays for the other's garbage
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

// profile runs our sides alone, so that the profile shows no peer and slows no figure.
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
