package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

func TestReconcileSkipsOnlyWhatMayHaveFired(t *testing.T) {
	db, err := pebblestore.Open(t.TempDir(), pebblestore.Options{FS: vfs.NewMem()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	touched, spared := Owner{PackageID: "touched"}, Owner{PackageID: "untouched"}
	for _, e := range []Entry{
		{ID: "once", Owner: touched, Timing: Timing{Next: now.Add(-3 * time.Hour)}},
		{ID: "hourly", Owner: touched, Timing: Timing{Next: now.Add(-150 * time.Minute), Every: time.Hour}},
		{ID: "ahead", Owner: touched, Timing: Timing{Next: now.Add(time.Hour)}},
		{ID: "overdue", Owner: spared, Timing: Timing{Next: now.Add(-time.Hour)}},
	} {
		if err := add(t.Context(), db, e); err != nil {
			t.Fatal(err)
		}
	}

	loss := store.Loss{Ranges: []store.KeyRange{{From: touched.prefix(), To: spared.prefix()}}}
	uncertain, err := Reconcile(t.Context(), db, loss, now)
	var got []string
	for _, d := range uncertain {
		got = append(got, fmt.Sprint(d.ID, ":", d.Skipped))
	}
	if want := "once:true hourly:true ahead:false"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("Reconcile = %q, %v; want %s", got, err, want)
	}
	left, err := List(t.Context(), db)
	got = nil
	for _, e := range left {
		got = append(got, e.ID+"@"+e.Next.Format("15:04"))
	}
	if want := "overdue@11:00 hourly@12:30 ahead@13:00"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("List = %q, %v; want %s", got, err, want)
	}
}
