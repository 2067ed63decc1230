package store

import (
	"context"
	"strings"

	state "github.com/frockhost/frockhost/internal/store"
)

const keyPrefix = "kv/"

// Owners returns the key of each owner that has stored something. It reads one entry of each.
func Owners(ctx context.Context, db state.Store) (keys []string, _ error) {
	for next := (state.Range{Prefix: keyPrefix, Limit: 1}); ; {
		page, err := db.Scan(ctx, next)
		if err != nil || len(page) == 0 {
			return keys, err
		}
		key, _, _ := strings.Cut(strings.TrimPrefix(page[0].Key, keyPrefix), "/")
		keys, next.After = append(keys, key), keyPrefix+key+"/\xff"
	}
}
