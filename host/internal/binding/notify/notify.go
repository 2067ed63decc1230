// Package notify is the binding through which a package sends the user a message.
package notify

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/project"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/wire"
)

const (
	maxText   = 4 << 10
	perMinute = 10
	// maxKept is for each package, so that none can push out another's messages.
	maxKept = 200

	keyPrefix = "notification/"
)

// Kind is the notify binding.
var Kind = binding.Kind{
	Name:  "notify",
	Grant: func(env *binding.Env) (any, bool) { return nil, env.Package.Grants.Notify },
	Open: func(env *binding.Env) (binding.Service, error) {
		if env.Store == nil {
			return nil, errors.New("no state folder is open")
		}
		return &service{env: env, limit: rate.NewLimiter(rate.Every(time.Minute/perMinute), perMinute)}, nil
	},
}

// A Message is a stored notification.
type Message struct {
	Time      time.Time `json:"time"`
	PackageID string    `json:"packageId"`
	SessionID string    `json:"sessionId"`
	Text      string    `json:"text"`
}

type service struct {
	env   *binding.Env
	limit *rate.Limiter
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	if use.Op != "send" {
		return nil, use.Unknown()
	}
	var req wire.Notification
	if err := use.Decode(&req); err != nil {
		return nil, err
	}
	text := string(req.GetText())
	switch {
	case len(text) > maxText:
		return nil, wire.Errorf(wire.CodeTooLarge, "a notification of %d bytes is over the limit of %d", len(text), maxText)
	case strings.TrimSpace(text) == "":
		return nil, wire.Errorf(wire.CodeMalformed, "a notification needs some text")
	case !use.Call.ReadOnly && !s.limit.Allow(): // what Effect will refuse uses none of the rate
		return nil, binding.Deny("a package may send %d notifications a minute; put several in one", perMinute)
	}
	if err := use.Effect(""); err != nil {
		return nil, err
	}
	m := Message{
		Time: time.Now().UTC(), PackageID: s.env.Package.Manifest.ID, SessionID: use.Call.Run.Session(),
		Text: strings.ToValidUTF8(s.env.Masker().Mask(text), "\uFFFD"),
	}
	if err := keep(ctx, s.env.Store, s.env.Owner, m); err != nil {
		return nil, fmt.Errorf("store the notification: %w", err)
	}
	use.Call.Run.Log(journal.Notified{CallID: use.Call.ID, Package: m.PackageID, Text: m.Text})
	s.env.Notify(m.Text)
	return &wire.Empty{}, nil
}

func (*service) Close() {}

// Prefix is what the keys of owner's messages start with.
func Prefix(owner project.Owner) string { return keyPrefix + owner.Key() + "/" }

// keep stores m, and drops what is too old of the same owner's.
func keep(ctx context.Context, db store.Store, owner project.Owner, m Message) error {
	value, err := json.Marshal(m)
	if err != nil {
		return err
	}
	prefix := Prefix(owner)
	writes := []store.Write{store.Set(fmt.Sprintf("%s%016x-%.8s", prefix, m.Time.UnixNano(), rand.Text()), value)}
	count := 1
	for entry, err := range store.All(ctx, db, store.Range{Prefix: prefix, Reverse: true}) {
		if err != nil {
			return err
		}
		if count++; count > maxKept {
			writes = append(writes, store.Delete(entry.Key))
		}
	}
	return db.Apply(ctx, store.Batch{Writes: writes})
}

// List returns every package's stored messages, oldest first.
func List(ctx context.Context, db store.Store) ([]Message, error) {
	var all []Message
	for m, err := range store.Decoded[Message](ctx, db, store.Range{Prefix: keyPrefix}) {
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	slices.SortStableFunc(all, func(a, b Message) int { return a.Time.Compare(b.Time) })
	return all, nil
}
