package main

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

func writeJSON(w io.Writer, trials []*trial) error {
	ratios := map[string]float64{}
	for _, t := range trials {
		ratios[t.name] = t.ratio()
	}
	return json.NewEncoder(w).Encode(ratios)
}

func writeTable(w io.Writer, trials []*trial) error {
	fmt.Fprintf(w, "%s %s/%s, %d cores\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "name\tours\tpeer\tratio\tby round\ttarget")
	for _, t := range trials {
		byRound := make([]float64, len(t.ours.figures))
		for i := range byRound {
			byRound[i] = t.ours.figures[i] / t.peer.figures[i]
		}
		fmt.Fprintf(table, "%s\t%.0f %s\t%.0f %s\t%.3g\t%.3g to %.3g\t%s\n",
			t.name, median(t.ours.figures), t.unit, median(t.peer.figures), t.unit,
			t.ratio(), slices.Min(byRound), slices.Max(byRound), t.target.judge(t.ratio()))
	}
	return table.Flush()
}

func (t target) judge(ratio float64) string {
	if t == (target{}) {
		return "none"
	}
	sign, met := "≤", ratio <= t.ratio
	if t.atLeast {
		sign, met = "≥", ratio >= t.ratio
	}
	if met {
		return fmt.Sprintf("%s %g, met", sign, t.ratio)
	}
	return fmt.Sprintf("%s %g, MISSED", sign, t.ratio)
}
