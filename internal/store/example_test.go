package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/frockhost/frockhost/internal/store"
)

func Example() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	db, err := store.Open(dir, store.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	ctx := context.Background()
	claim := store.Batch{
		Conditions: []store.Condition{store.Absent("job/1")},
		Writes:     []store.Write{store.Set("job/1", []byte("mine"))},
		Sync:       true,
	}
	fmt.Println(db.Apply(ctx, claim))
	fmt.Println(errors.Is(db.Apply(ctx, claim), store.ErrConflict))
	for e, err := range store.All(ctx, db, store.Range{Prefix: "job/"}) {
		fmt.Println(e.Key, string(e.Value), err)
	}
	// Output:
	// <nil>
	// true
	// job/1 mine <nil>
}
