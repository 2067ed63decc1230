package pebblestore

import (
	"fmt"
	"testing"

	"github.com/frockhost/frockhost/internal/store"
)

func BenchmarkApply(b *testing.B) {
	for _, tc := range []struct {
		name         string
		client, sync bool
		writes       int
	}{
		{"holder", false, false, 1},
		{"holder/256 writes", false, false, 256},
		{"holder/sync", false, true, 1},
		{"client", true, false, 1},
		{"client/sync", true, true, 1},
	} {
		b.Run(tc.name, func(b *testing.B) {
			db, client := pair(b, b.TempDir(), Options{})
			if tc.client {
				db = client
			}
			value := make([]byte, 256)
			batch := store.Batch{Writes: make([]store.Write, tc.writes), Sync: tc.sync}
			b.SetBytes(int64(tc.writes * len(value)))
			for n := 0; b.Loop(); {
				for i := range batch.Writes {
					batch.Writes[i], n = store.Set(fmt.Sprintf("event/%012d", n), value), n+1
				}
				must(b, db.Apply(b.Context(), batch))
			}
		})
	}
}
