package edit

import "strings"

// An Edit puts Lines in place of a number of lines, Replaced, that come after line After. Lines count from 1.
type Edit struct {
	After    int      `json:"after"`
	Replaced int      `json:"replaced"`
	Lines    []string `json:"lines"`
}

// difference returns the one edit that turns the text before into after, or none if they are equal.
func difference(before, after string) []Edit {
	if before == after {
		return nil
	}
	split := func(s string) (lines []string) {
		for line := range strings.Lines(s) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		return lines
	}
	old, now, same := split(before), split(after), 0
	for same < min(len(old), len(now)) && old[same] == now[same] {
		same++
	}
	old, now = old[same:], now[same:]
	for len(old) > 0 && len(now) > 0 && old[len(old)-1] == now[len(now)-1] {
		old, now = old[:len(old)-1], now[:len(now)-1]
	}
	return []Edit{{After: same, Replaced: len(old), Lines: now}}
}
