package store

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// EntryCost is charged to a quota for each key, so that it also bounds their number.
const EntryCost = 64

// ErrQuota is wrapped by Apply's error when a write would pass its quota. Nothing was written.
var ErrQuota = errors.New("delete some keys")

// A Quota bounds the entries under Prefix. Each costs EntryCost, the rest of its key, and its value.
// The holder keeps the sum as it commits, so writers never conflict over it. Every write under Prefix
// must name the quota. The zero Quota is none.
type Quota struct {
	Prefix string
	// Ledger is the key, outside Prefix, that holds the sum in decimal.
	Ledger string
	Limit  int
}

func (q Quota) validate(writes []Write) error {
	switch {
	case q == Quota{}:
		return nil
	case q.Limit < 0 || q.Ledger == "" || strings.HasPrefix(q.Ledger, q.Prefix):
		return errors.New("a quota needs a limit, and a ledger outside its prefix")
	case len(writes) != 1 || writes[0].Op == OpDeletePrefix || !strings.HasPrefix(writes[0].Key, q.Prefix):
		return errors.New("a batch with a quota writes one key, under the quota's prefix")
	}
	return checkKey(q.Ledger)
}

// charge returns the write that brings the ledger up to date with w. What frees space is never refused.
func (q Quota) charge(view pebble.Reader, w Write) (Write, error) {
	growth := 0
	if w.Op == OpSet {
		growth = q.cost(w.Key, w.Value)
	}
	_, entryErr := lookup(view, userSpace+w.Key, func(old []byte) { growth -= q.cost(w.Key, old) })
	held, err := q.held(view)
	if err := errors.Join(entryErr, err); err != nil {
		return Write{}, fmt.Errorf("read the quota in %.80q: %w", q.Ledger, err)
	}
	if growth > 0 && held+growth > q.Limit {
		return Write{}, fmt.Errorf("the store holds %d bytes of its quota of %d, and this needs %d more; %w", held, q.Limit, growth, ErrQuota)
	}
	return Set(q.Ledger, strconv.AppendInt(nil, int64(held+growth), 10)), nil
}

func (q Quota) cost(key string, value []byte) int {
	return EntryCost + len(key) - len(q.Prefix) + len(value)
}

// held returns the ledger's sum. Without one that it can read, it counts the entries.
func (q Quota) held(view pebble.Reader) (sum int, err error) {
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
		sum += q.cost(string(it.Key()[len(userSpace):]), it.Value())
	}
	return sum, it.Close()
}
