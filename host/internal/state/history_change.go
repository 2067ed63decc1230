package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/internal/store"
)

const historyVersion = 1

// An envelope is the stored form of every value in the history of generations.
type envelope[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func encode[T any](value T) ([]byte, error) { return json.Marshal(envelope[T]{historyVersion, value}) }

func decode[T any](key string, data []byte) (value T, _ error) {
	var e envelope[json.RawMessage]
	err := json.Unmarshal(data, &e)
	if e.Version > historyVersion {
		return value, fmt.Errorf("the history of generations has version %d, and this frockhost reads only version %d; upgrade frockhost", e.Version, historyVersion)
	}
	if err == nil {
		err = json.Unmarshal(e.Value, &value)
	}
	if err != nil {
		return value, fmt.Errorf("stored %s: %w", key, err)
	}
	return value, nil
}

func readAll[T any](ctx context.Context, db store.Store, prefix string) (all []T, _ error) {
	for e, err := range store.All(ctx, db, store.Range{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		value, err := decode[T](e.Key, e.Value)
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}

// A change is a batch that applies only if every value that was read for it is still the same.
type change struct {
	db    store.Store
	batch store.Batch
	err   error // Any error from encoding a value to write.
}

// read returns the value at key, or the zero T if there is none, and makes the change depend on it.
func read[T any](ctx context.Context, ch *change, key string) (value T, _ error) {
	data, err := ch.db.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		ch.batch.Conditions = append(ch.batch.Conditions, store.Absent(key))
		return value, nil
	} else if err != nil {
		return value, err
	}
	ch.batch.Conditions = append(ch.batch.Conditions, store.Equals(key, data))
	return decode[T](key, data)
}

// write adds a write to the change, unless the change has read that very value at key.
func write[T any](ch *change, key string, value T) {
	data, err := encode(value)
	ch.err = errors.Join(ch.err, err)
	for _, c := range ch.batch.Conditions {
		if c.Key == key && bytes.Equal(c.Value, data) {
			return
		}
	}
	ch.batch.Writes = append(ch.batch.Writes, store.Set(key, data))
}

// transact has prepare build a change, and applies the change. After a conflict it starts again.
func transact(ctx context.Context, db store.Store, prepare func(*change) error) error {
	for {
		ch := &change{db: db, batch: store.Batch{Sync: true}}
		err := prepare(ch)
		if err != nil || ch.err != nil || len(ch.batch.Writes) == 0 {
			return errors.Join(err, ch.err)
		}
		if err := db.Apply(ctx, ch.batch); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
