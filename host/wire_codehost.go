package host

import "github.com/frockhost/frockhost/host/internal/binding/session"

func init() { bindingKinds = append(bindingKinds, session.Kind) }
