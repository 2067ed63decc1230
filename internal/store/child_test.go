package store

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
)

// runChild is the main function of a test's other processes. Each line on its
// stdin is a key to write, which it answers with the error. Given a counter, it
// instead counts for as long as it lives, and prints each acknowledged value.
func runChild(dir, counter string) error {
	ctx := context.Background()
	db, err := Open(dir, Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	for i := 0; counter != ""; i++ {
		n, err := increment(ctx, db, counter, i%8 == 0)
		if err != nil {
			return err
		}
		fmt.Println(n, db.holder.Load() != nil)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(db.Apply(ctx, put(lines.Text(), strings.Repeat("v", 1000))))
	}
	return nil
}
