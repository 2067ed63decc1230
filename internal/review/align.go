package review

import (
	"hash/maphash"
	"slices"
)

// A span is a range of indexes.
type span struct{ from, to int }

// A hunk is a place where a stretch of an old sequence has given way to a stretch of a new one. Either may be empty.
type hunk struct{ old, new span }

// align returns the hunks that turn a into b, in order. Between two hunks, at least run elements are equal.
//
// Diff libraries look for the shortest edit, which takes quadratic time, or else give up after a set number of edits.
// The shortest edit also chops a new sentence up at every "the" that the old one had. So after a difference, align only
// looks for the nearest place where a whole run agrees again, which takes time in proportion to the hunk.
func align[T comparable](a, b []T, run int) (hunks []hunk) {
	i, j, endA, endB := 0, 0, len(a), len(b)
	skipEqual := func() {
		for i < endA && j < endB && a[i] == b[j] {
			i, j = i+1, j+1
		}
	}
	skipEqual()
	for endA > i && endB > j && a[endA-1] == b[endB-1] {
		endA, endB = endA-1, endB-1
	}
	for i < endA || j < endB {
		removed, added := nextAgreement(a[i:endA], b[j:endB], run)
		hunks = append(hunks, hunk{span{i, i + removed}, span{j, j + added}})
		i, j = i+removed, j+added
		skipEqual()
	}
	return hunks
}

// nextAgreement returns the nearest indexes at which a and b have the same run of elements, or else their lengths.
func nextAgreement[T comparable](a, b []T, run int) (int, int) {
	if min(len(a), len(b)) < run {
		return len(a), len(b)
	}
	inA, inB := runs[T]{a, run, map[uint64]int{}}, runs[T]{b, run, map[uint64]int{}}
	for at := 0; at+run <= max(len(a), len(b)); at++ {
		nextA, nextB := inA.remember(at), inB.remember(at)
		if i, ok := inA.find(nextB); ok {
			return i, at
		}
		if j, ok := inB.find(nextA); ok {
			return at, j
		}
	}
	return len(a), len(b)
}

// runs remembers where each run of a sequence first occurs.
type runs[T comparable] struct {
	sequence []T
	length   int
	first    map[uint64]int // first is keyed by a run's hash.
}

// remember notes the run that begins at an index, and returns it. Past the end of the sequence it returns nil.
func (r runs[T]) remember(at int) []T {
	if at+r.length > len(r.sequence) {
		return nil
	}
	run := r.sequence[at : at+r.length]
	sum := hashRun(run)
	if _, known := r.first[sum]; !known {
		r.first[sum] = at
	}
	return run
}

func (r runs[T]) find(run []T) (int, bool) {
	at, ok := r.first[hashRun(run)]
	return at, ok && slices.Equal(r.sequence[at:at+r.length], run)
}

func hashRun[T comparable](run []T) (sum uint64) {
	for _, element := range run {
		sum = sum*31 + maphash.Comparable(seed, element)
	}
	return sum
}
