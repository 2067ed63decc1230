package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/frockhost/frockhost/internal/store"
)

const formatVersion = 1

type envelope[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func encode[T any](value T) ([]byte, error) { return json.Marshal(envelope[T]{formatVersion, value}) }

func decode[T any](key string, data []byte) (value T, _ error) {
	var e envelope[json.RawMessage]
	err := json.Unmarshal(data, &e)
	if e.Version > formatVersion {
		return value, fmt.Errorf("the history of generations has version %d, and this frockhost reads only version %d; upgrade frockhost", e.Version, formatVersion)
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

// A change is a batch that holds only if all that was read for it is still so.
type change struct {
	db    store.Store
	batch store.Batch
	err   error // from write
}

// read returns the zero T for a key with no value.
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

// write does nothing if key was read with that very value.
func (ch *change) write(key string, value any) {
	data, err := encode(value)
	ch.err = errors.Join(ch.err, err)
	for _, c := range ch.batch.Conditions {
		if c.Key == key && bytes.Equal(c.Value, data) {
			return
		}
	}
	ch.batch.Writes = append(ch.batch.Writes, store.Set(key, data))
}

// transact runs prepare until what it writes applies.
func transact(ctx context.Context, db store.Store, prepare func(*change) error) error {
	for {
		ch := &change{db: db, batch: store.Batch{Sync: true}}
		err := prepare(ch)
		if err = errors.Join(err, ch.err); err != nil || len(ch.batch.Writes) == 0 {
			return err
		}
		if err := db.Apply(ctx, ch.batch); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
