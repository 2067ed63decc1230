package store

import (
	"errors"
	"fmt"
)

// Batch is an atomic, conditional change.
type Batch struct {
	// Conditions are checked against the store as it is just before Writes.
	Conditions []Condition
	Writes     []Write
	Quota      Quota
	// Sync makes Apply wait for the disk. Concurrent batches share the wait.
	Sync bool
}

// Condition requires that Key has Value or, with Absent, that it has none.
type Condition struct {
	Key    string
	Value  []byte
	Absent bool
}

// Absent requires that key has no value.
func Absent(key string) Condition { return Condition{Key: key, Absent: true} }

// Equals requires that key has this value. An empty value is still a value.
func Equals(key string, value []byte) Condition { return Condition{Key: key, Value: value} }

// Op is the kind of a Write.
type Op uint8

// The kinds of Write.
const (
	OpSet Op = iota
	OpDelete
	OpDeletePrefix
)

// Write is one change. Its Key is never empty.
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

// size is an upper bound on the bytes that b's items take in a frame.
func (b *Batch) size() int {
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

func (b *Batch) validate() error {
	for _, c := range b.Conditions {
		if err := checkKey(c.Key); err != nil {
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
		if err := checkKey(w.Key); err != nil {
			return err
		}
	}
	if n := b.size(); n > maxBatch {
		return fmt.Errorf("the batch has %d bytes, and the store's limit is %d", n, maxBatch)
	}
	return b.Quota.validate(b.Writes)
}

func checkKey(key string) error {
	if len(key) > maxKey {
		return fmt.Errorf("key %.80q has %d bytes, and the store's limit is %d", key, len(key), maxKey)
	}
	return nil
}
