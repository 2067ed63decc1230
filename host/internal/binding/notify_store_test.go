package binding

import (
	"strconv"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

func TestAPackagePushesOutOnlyItsOwn(t *testing.T) {
	db, err := pebblestore.Open(t.TempDir(), pebblestore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for i := range maxNotifications + 6 {
		owner := "loud"
		if i == 0 {
			owner = "quiet"
		}
		if err := storeNotification(t.Context(), db, project.Owner{PackageID: owner}, Notification{Time: time.Unix(int64(i), 0), Text: strconv.Itoa(i)}); err != nil {
			t.Fatal(err)
		}
	}
	all, err := Notifications(t.Context(), db)
	if err != nil || len(all) != maxNotifications+1 || all[0].Text != "0" || all[1].Text != "6" {
		t.Errorf("got %d messages (%v), want the quiet one's and the loud one's from 6 on", len(all), err)
	}
}
