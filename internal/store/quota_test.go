package store

import (
	"errors"
	"testing"
)

func TestQuotaHoldsAcrossTheSocketAndWithoutItsLedger(t *testing.T) {
	dir := t.TempDir()
	holder, other := open(t, dir, Options{}), open(t, dir, Options{})
	quota := Quota{Prefix: "p/", Ledger: "sum", Limit: 2 * (EntryCost + len("a") + len("1"))}
	write := func(db *DB, w Write) error { return db.Apply(t.Context(), Batch{Writes: []Write{w}, Quota: quota}) }
	one := []byte("1")
	must(t, write(holder, Set("p/a", one)))
	must(t, write(other, Set("p/b", one)))

	for _, ledger := range []Write{Set("unrelated", nil), Set("sum", []byte("{}")), Delete("sum")} {
		must(t, holder.Apply(t.Context(), Batch{Writes: []Write{ledger}}))
		if err := write(other, Set("p/c", one)); !errors.Is(err, ErrQuota) {
			t.Errorf("after %+v, a third entry gave %v", ledger, err)
		}
		must(t, write(other, Delete("p/b")))
		must(t, write(other, Set("p/b", one)))
	}
}
