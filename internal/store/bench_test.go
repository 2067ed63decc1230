package store

import (
	"fmt"
	"sync/atomic"
	"testing"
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
			batch := Batch{Writes: make([]Write, tc.writes), Sync: tc.sync}
			b.SetBytes(int64(tc.writes * len(value)))
			for n := 0; b.Loop(); {
				for i := range batch.Writes {
					batch.Writes[i], n = Set(fmt.Sprintf("event/%012d", n), value), n+1
				}
				must(b, db.Apply(b.Context(), batch))
			}
		})
	}
}

func BenchmarkConcurrentSync(b *testing.B) {
	db, _ := pair(b, b.TempDir(), Options{})
	var n atomic.Int64
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := db.Apply(b.Context(), claim(fmt.Sprint(n.Add(1)))); err != nil {
				b.Error(err)
			}
		}
	})
}

// BenchmarkShortCommand is the whole of a command that stores one record.
func BenchmarkShortCommand(b *testing.B) {
	dir := b.TempDir()
	for n := 0; b.Loop(); n++ {
		db, err := Open(dir, Options{})
		must(b, err)
		must(b, db.Apply(b.Context(), put(fmt.Sprint(n), "v")))
		must(b, db.Close())
	}
}
