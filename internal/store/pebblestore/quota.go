package pebblestore

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/frockhost/frockhost/internal/store"
)

// charge returns the write that updates the quota's ledger for w, or ErrQuota if w would exceed the quota. A
// write that frees space is never refused.
func charge(view pebble.Reader, q store.Quota, w store.Write) (store.Write, error) {
	growth := 0
	if w.Op == store.OpSet {
		growth = q.Cost(w.Key, w.Value)
	}
	_, entryErr := lookup(view, userSpace+w.Key, func(old []byte) { growth -= q.Cost(w.Key, old) })
	held, err := quotaUsed(view, q)
	if err := errors.Join(entryErr, err); err != nil {
		return store.Write{}, fmt.Errorf("read the quota in %.80q: %w", q.Ledger, err)
	}
	if growth > 0 && held+growth > q.Limit {
		return store.Write{}, fmt.Errorf("the store holds %d bytes of its quota of %d, and this needs %d more; %w", held, q.Limit, growth, store.ErrQuota)
	}
	return store.Set(q.Ledger, strconv.AppendInt(nil, int64(held+growth), 10)), nil
}

// quotaUsed returns the total in the quota's ledger. If the ledger is absent or is not a number, quotaUsed
// adds up the entries instead.
func quotaUsed(view pebble.Reader, q store.Quota) (sum int, err error) {
	var unreadable error
	found, err := lookup(view, userSpace+q.Ledger, func(v []byte) { sum, unreadable = strconv.Atoi(string(v)) })
	if err != nil || found && unreadable == nil {
		return sum, err
	}
	lower := []byte(userSpace + q.Prefix)
	it, err := view.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: prefixEnd(lower)})
	if err != nil {
		return 0, err
	}
	sum = 0
	for ok := it.First(); ok; ok = it.Next() {
		sum += q.Cost(string(it.Key()[len(userSpace):]), it.Value())
	}
	return sum, it.Close()
}
