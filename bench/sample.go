package main

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// An operation does once the job that a benchmark row measures, and checks the outcome.
type operation func(context.Context) error

// A sampler repeats a job for about the duration d, and at least once, and returns one measurement in the unit of
// its benchmark row.
type sampler func(ctx context.Context, d time.Duration) (float64, error)

// An opener starts a host or a plugin, and returns once that has answered a first call.
type opener func(context.Context) (io.Closer, error)

// latency returns a sampler of the median time of op, in microseconds, with one caller.
func latency(op operation) sampler {
	return medianTime(func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		err := op(ctx)
		return time.Since(start), err
	})
}

// startTime returns a sampler of the median time of open, in microseconds. The time to close is not counted.
func startTime(open opener) sampler {
	return medianTime(func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		opened, err := open(ctx)
		if err != nil {
			return 0, err
		}
		took := time.Since(start)
		return took, opened.Close()
	})
}

func medianTime(timed func(context.Context) (time.Duration, error)) sampler {
	return func(ctx context.Context, d time.Duration) (float64, error) {
		var times []float64
		for end := time.Now().Add(d); len(times) == 0 || time.Now().Before(end); {
			took, err := timed(ctx)
			if err != nil {
				return 0, err
			}
			times = append(times, float64(took)/float64(time.Microsecond))
		}
		return median(times), nil
	}
}

// throughput returns a sampler of how many times a second all the callers together complete op.
func throughput(callers int, op operation) sampler {
	return func(ctx context.Context, d time.Duration) (float64, error) {
		var (
			group errgroup.Group
			total atomic.Int64
		)
		start := time.Now()
		for range callers {
			group.Go(func() error {
				var n int64
				for ; n == 0 || time.Since(start) < d; n++ {
					if err := op(ctx); err != nil {
						return err
					}
				}
				total.Add(n)
				return nil
			})
		}
		err := group.Wait()
		return float64(total.Load()) / time.Since(start).Seconds(), err
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
