package store

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
)

// Decoded is like [All] for a range whose values are JSON.
func Decoded[T any](ctx context.Context, s Store, r Range) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for entry, err := range All(ctx, s, r) {
			var v T
			if err == nil {
				if err = json.Unmarshal(entry.Value, &v); err != nil {
					err = fmt.Errorf("the record %q is damaged: %w", entry.Key, err)
				}
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}
