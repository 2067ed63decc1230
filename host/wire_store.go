package host

import (
	"github.com/frockhost/frockhost/host/internal/binding/notify"
	"github.com/frockhost/frockhost/host/internal/binding/schedule"
	"github.com/frockhost/frockhost/host/internal/binding/store"
)

func init() { bindingKinds = append(bindingKinds, store.Kind, notify.Kind, schedule.Kind) }
