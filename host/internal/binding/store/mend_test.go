package store

import (
	"slices"
	"testing"

	state "github.com/frockhost/frockhost/internal/store"
)

func TestMendFreesTheQuotaOfLostValues(t *testing.T) {
	value := []byte("value")
	b := open(t, t.TempDir(), 2*cost("k1", value))
	for _, key := range []string{"k1", "k2"} {
		if err := b.apply(t.Context(), change{key: key, value: value}); err != nil {
			t.Fatal(err)
		}
	}
	lost := b.quota.Prefix + "k1"
	err := b.db.Apply(t.Context(), state.Batch{Writes: []state.Write{
		state.Delete(lost), state.Set("kv/aardvark@1/entry/k", nil), state.Set("kv/zebra@1/entry/k", nil), state.Set("kv/zebra@2/entry/k", nil),
	}})
	if err != nil {
		t.Fatal(err)
	}
	if b.apply(t.Context(), change{key: "k3", value: value}) == nil {
		t.Fatal("the lost value no longer counts, even before Mend")
	}

	packages, err := Mend(t.Context(), b.db, state.Loss{Ranges: []state.KeyRange{{From: lost}}})
	if err != nil || !slices.Equal(packages, []string{"p", "zebra"}) {
		t.Errorf("Mend = %q, %v", packages, err)
	}
	if err := b.apply(t.Context(), change{key: "k3", value: value}); err != nil {
		t.Error(err)
	}
}
