package binding

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxNotificationSize    = 4 << 10
	notificationsPerMinute = 10
	// maxNotifications is how many messages are stored for each package. The limit is per package, so that none
	// can push out another's messages.
	maxNotifications = 200

	notificationPrefix = "notification/"
)

// Notify is the binding through which a package sends the user a message.
var Notify = Kind{
	Name: "notify", NeedsStore: true,
	Grant: func(env *Env) (any, bool) { return nil, env.Package.Grants.Notify },
	Open: func(env *Env) (Service, error) {
		return &notifyService{env: env, limit: rate.NewLimiter(rate.Every(time.Minute/notificationsPerMinute), notificationsPerMinute)}, nil
	},
}

// A Notification is a package's message to the user, as it is stored.
type Notification struct {
	Time      time.Time `json:"time"`
	PackageID string    `json:"packageId"`
	SessionID string    `json:"sessionId"`
	Text      string    `json:"text"`
}

type notifyService struct {
	env   *Env
	limit *rate.Limiter
}

func (s *notifyService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	if use.Op != "send" {
		return nil, use.Unknown()
	}
	var req wire.Notification
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	text := string(req.GetText())
	switch {
	case len(text) > maxNotificationSize:
		return nil, wire.Errorf(wire.CodeTooLarge, "a notification of %d bytes is over the limit of %d", len(text), maxNotificationSize)
	case strings.TrimSpace(text) == "":
		return nil, wire.Errorf(wire.CodeMalformed, "a notification needs some text")
	case !use.Call.ReadOnly && !s.limit.Allow():
		// A read-only call is about to be refused anyway, so only other calls count against the rate limit.
		return nil, Deny("a package may send %d notifications a minute; put several in one", notificationsPerMinute)
	}
	if err := use.Effect(""); err != nil {
		return nil, err
	}
	m := Notification{
		Time: time.Now().UTC(), PackageID: s.env.Package.Manifest.ID, SessionID: use.Call.Session,
		Text: strings.ToValidUTF8(s.env.Masker().Mask(text), "\uFFFD"),
	}
	if err := storeNotification(ctx, s.env.Store, s.env.Owner, m); err != nil {
		return nil, fmt.Errorf("store the notification: %w", err)
	}
	use.Call.Run.Log(journal.Notified{CallID: use.Call.ID, Package: m.PackageID, Text: m.Text})
	s.env.Notify(m.Text)
	return &wire.Empty{}, nil
}

func (*notifyService) Close() {}

// NotificationPrefix returns the prefix of the store keys under which owner's notifications are kept.
func NotificationPrefix(owner project.Owner) string { return notificationPrefix + owner.Key() + "/" }

// storeNotification stores m, and deletes the same owner's oldest notifications beyond maxNotifications.
func storeNotification(ctx context.Context, db store.Store, owner project.Owner, m Notification) error {
	value, err := json.Marshal(m)
	if err != nil {
		return err
	}
	prefix := NotificationPrefix(owner)
	writes := []store.Write{store.Set(fmt.Sprintf("%s%016x-%.8s", prefix, m.Time.UnixNano(), rand.Text()), value)}
	count := 1
	for entry, err := range store.All(ctx, db, store.Range{Prefix: prefix, Reverse: true}) {
		if err != nil {
			return err
		}
		count++
		if count > maxNotifications {
			writes = append(writes, store.Delete(entry.Key))
		}
	}
	return db.Apply(ctx, store.Batch{Writes: writes})
}

// Notifications returns every package's stored notifications, oldest first.
func Notifications(ctx context.Context, db store.Store) ([]Notification, error) {
	var all []Notification
	for m, err := range store.Decoded[Notification](ctx, db, store.Range{Prefix: notificationPrefix}) {
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	slices.SortStableFunc(all, func(a, b Notification) int { return a.Time.Compare(b.Time) })
	return all, nil
}
