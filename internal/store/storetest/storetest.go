// Package storetest is the conformance suite for [store.Store] and [store.Locks], which every back end runs.
// It also has the helpers that a back end's own tests share with the suite.
package storetest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/store"
)

// A Client is one process's access to a back end.
type Client interface {
	store.Store
	Locks() store.Locks
	Close() error
}

// A Connect makes a new, empty store and returns two clients of it, which it closes when the test ends.
type Connect func(t *testing.T) (first, second Client)

// Run tests a back end against both contracts. Each test runs twice, with the clients swapped, because a back
// end may serve its first client differently from the others.
func Run(t *testing.T, connect Connect) {
	for name, test := range map[string]func(t *testing.T, db, other Client){
		"StoreBehavesAsAMap":  storeBehavesAsAMap,
		"PagesAreBounded":     pagesAreBounded,
		"Limits":              limits,
		"ConditionsAreAtomic": conditionsAreAtomic,
		"QuotaHoldsAcrossClientsAndWithoutItsLedger": quotaHolds,
		"CancelledAndClosed":                         cancelledAndClosed,
		"LockNamesAreText":                           lockNamesAreText,
		"UnlockTwiceAndSweepSpareTheOwner":           unlockTwiceAndSweepSpareTheOwner,
		"LockHasOneOwnerAtATime":                     lockHasOneOwnerAtATime,
	} {
		t.Run(name+"/first", func(t *testing.T) {
			first, second := connect(t)
			test(t, first, second)
		})
		t.Run(name+"/second", func(t *testing.T) {
			first, second := connect(t)
			test(t, second, first)
		})
	}
}

// Must ends the test if err is not nil.
func Must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// WantError ends the test unless the text of err holds each of parts.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want %q in it", err, part)
		}
	}
}

// Put returns a batch that sets one key.
func Put(key, value string) store.Batch {
	return store.Batch{Writes: []store.Write{store.Set(key, []byte(value))}}
}

func keys(t *testing.T, s store.Store, r store.Range) (keys []string) {
	t.Helper()
	for e, err := range store.All(t.Context(), s, r) {
		Must(t, err)
		keys = append(keys, e.Key)
	}
	return keys
}

// WantKeys ends the test unless s holds exactly the keys in want.
func WantKeys(t *testing.T, s store.Store, want ...string) {
	t.Helper()
	if got := keys(t, s, store.Range{}); !slices.Equal(got, want) {
		t.Fatalf("keys = %q, want %q", got, want)
	}
}

// Increment adds one to the counter under key, retrying after conflicts, and returns the value that it wrote.
func Increment(ctx context.Context, s store.Store, key string, sync bool) (int, error) {
	for {
		old, err := s.Get(ctx, key)
		unchanged := store.Equals(key, old)
		if errors.Is(err, store.ErrNotFound) {
			unchanged = store.Absent(key)
		} else if err != nil {
			return 0, err
		}
		n, _ := strconv.Atoi(string(old))
		b := Put(key, strconv.Itoa(n+1))
		b.Conditions, b.Sync = []store.Condition{unchanged}, sync
		if err := s.Apply(ctx, b); !errors.Is(err, store.ErrConflict) {
			return n + 1, err
		}
	}
}
