package host

import (
	"context"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
)

// A Notification is a package's message to the user, as stored. The host that it was sent through
// also shows it, as a [NoticeMessage].
type Notification struct {
	Time      time.Time `json:"time"`
	PackageID string    `json:"packageId"`
	SessionID string    `json:"sessionId"`
	// Text comes from the package, and may have several lines.
	Text string `json:"text"`
}

// Notifications returns the stored notifications, oldest first. The last 200 of each package are kept.
func (s *State) Notifications(ctx context.Context) ([]Notification, error) {
	messages, err := binding.Notifications(ctx, s.db)
	var all []Notification
	for _, m := range messages {
		all = append(all, Notification(m))
	}
	return all, err
}
