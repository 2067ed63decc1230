package store

import (
	"errors"
	"fmt"
	"strings"
)

// A Batch is a list of writes that a store makes all together, and only if the batch's conditions hold.
type Batch struct {
	// Conditions are checked against the store as it is just before Writes are made.
	Conditions []Condition
	Writes     []Write
	Quota      Quota
	// Sync makes Apply wait until the batch is on the disk. Concurrent batches share that wait.
	Sync bool
}

// A Condition requires that Key has Value or, if Absent is set, that Key has no value.
type Condition struct {
	Key    string
	Value  []byte
	Absent bool
}

// Absent requires that key has no value.
func Absent(key string) Condition { return Condition{Key: key, Absent: true} }

// Equals requires that key has this value. A key whose value is empty is not absent.
func Equals(key string, value []byte) Condition { return Condition{Key: key, Value: value} }

// Op is the kind of a Write.
type Op uint8

// A Write sets a key, deletes a key, or deletes every key that has a prefix.
const (
	OpSet Op = iota
	OpDelete
	OpDeletePrefix
)

// A Write is one change in a batch. Its Key must not be empty.
type Write struct {
	Op    Op
	Key   string
	Value []byte
}

// Set gives key a value.
func Set(key string, value []byte) Write { return Write{Key: key, Value: value} }

// Delete removes key, if it is there.
func Delete(key string) Write { return Write{Op: OpDelete, Key: key} }

// DeletePrefix removes every key that starts with prefix.
func DeletePrefix(prefix string) Write { return Write{Op: OpDeletePrefix, Key: prefix} }

// Size returns the bytes that b counts against MaxBatch: its keys and values, and an allowance for encoding
// each item.
func (b *Batch) Size() int {
	const overhead = 16
	n := overhead + len(b.Quota.Prefix) + len(b.Quota.Ledger)
	for _, c := range b.Conditions {
		n += overhead + len(c.Key) + len(c.Value)
	}
	for _, w := range b.Writes {
		n += overhead + len(w.Key) + len(w.Value)
	}
	return n
}

// Validate returns an error if b is malformed or past a limit. Every back end calls Validate before it applies b.
func (b *Batch) Validate() error {
	for _, c := range b.Conditions {
		if err := CheckKey(c.Key); err != nil {
			return err
		}
	}
	for _, w := range b.Writes {
		switch {
		case w.Key == "":
			return errors.New("a write has an empty key")
		case w.Op > OpDeletePrefix:
			return fmt.Errorf("the write to %.80q has unknown op %d", w.Key, w.Op)
		case len(w.Value) > MaxValue:
			return fmt.Errorf("the value of %.80q has %d bytes, and the store's limit is %d", w.Key, len(w.Value), MaxValue)
		}
		if err := CheckKey(w.Key); err != nil {
			return err
		}
	}
	if n := b.Size(); n > MaxBatch {
		return fmt.Errorf("the batch has %d bytes, and the store's limit is %d", n, MaxBatch)
	}
	return b.Quota.validate(b.Writes)
}

// CheckKey returns an error if key is longer than MaxKey.
func CheckKey(key string) error {
	if len(key) > MaxKey {
		return fmt.Errorf("key %.80q has %d bytes, and the store's limit is %d", key, len(key), MaxKey)
	}
	return nil
}

// EntryCost is charged to a quota for each key, so that a quota in bytes also limits the number of keys.
const EntryCost = 64

// A Quota limits the total [Quota.Cost] of the entries under Prefix. The store updates the total as it
// commits each write, so writers never conflict over the total. Every batch that writes under Prefix must
// carry the quota. The zero Quota sets no limit.
type Quota struct {
	Prefix string
	// Ledger is the key, outside Prefix, in which the store keeps the total cost of the entries under Prefix, as a
	// decimal number.
	Ledger string
	Limit  int
}

// Cost returns what one entry under q.Prefix counts against the quota.
func (q Quota) Cost(key string, value []byte) int {
	return EntryCost + len(key) - len(q.Prefix) + len(value)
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
	return CheckKey(q.Ledger)
}
