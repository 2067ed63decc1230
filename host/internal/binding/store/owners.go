package store

import (
	"context"
	"strings"

	state "github.com/frockhost/frockhost/internal/store"
)

// Owners returns the key of each owner that has stored something. It reads one entry of each.
func Owners(ctx context.Context, db state.Store) (keys []string, _ error) {
	for next := (state.Range{Prefix: bucketPrefix, Limit: 1}); ; {
		page, err := db.Scan(ctx, next)
		if err != nil || len(page) == 0 {
			return keys, err
		}
		key, _, _ := strings.Cut(strings.TrimPrefix(page[0].Key, bucketPrefix), "/")
		keys, next.After = append(keys, key), bucketPrefix+key+"/\xff"
	}
}
