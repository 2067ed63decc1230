package store

import (
	"context"
	"slices"
	"strings"

	state "github.com/frockhost/frockhost/internal/store"
)

// Mend returns the ids of the packages whose values a repair of the store may have lost or left out of
// date, and has their quotas counted again. No other process may be using db.
func Mend(ctx context.Context, db state.Store, loss state.Loss) (packages []string, _ error) {
	for next := (state.Range{Prefix: bucketPrefix, Limit: 1}); ; {
		page, err := db.Scan(ctx, next)
		if err != nil || len(page) == 0 {
			return slices.Compact(packages), err
		}
		owner, _, _ := strings.Cut(strings.TrimPrefix(page[0].Key, bucketPrefix), "/")
		root := bucketPrefix + owner + "/"
		next.After = root + "\xff"
		if !loss.Touches(root) {
			continue
		}
		id, _, _ := strings.Cut(owner, "@")
		packages = append(packages, id)
		if err := db.Apply(ctx, state.Batch{Writes: []state.Write{state.Delete(root + ledgerName)}}); err != nil {
			return nil, err
		}
	}
}
