package host

import (
	"github.com/frockhost/frockhost/host/internal/binding/http"
	"github.com/frockhost/frockhost/host/internal/binding/secrets"
	"github.com/frockhost/frockhost/host/internal/binding/tcp"
	"github.com/frockhost/frockhost/host/internal/egress"
)

func init() {
	bindingKinds = append(bindingKinds, http.Kind(egress.System()), tcp.Kind(egress.System()), secrets.Kind)
}
