package binding

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/wire"
)

// TCP returns the binding that tunnels a package's connections through network. A tcp grant names a host and a
// port exactly and has no list of addresses, so it allows whatever address that name resolves to, even a private
// one.
func TCP(network egress.Network) Kind {
	return Kind{
		Name:     "tcp",
		Detached: []string{"read", "write", "shutdown", "close"},
		Grant:    func(env *Env) (any, bool) { return env.Package.Grants.TCP, len(env.Package.Grants.TCP) > 0 },
		Open: func(env *Env) (Service, error) {
			return &tcpService{network: network, granted: env.Package.Grants.TCP}, nil
		},
		Wanted: wantedAddress,
	}
}

func wantedAddress(_ *Env, use *Use) (advice.Refusal, bool) {
	var m wire.TCPDial
	if use.Op != "dial" || use.Decode(&m) != nil {
		return advice.Refusal{}, false
	}
	target, err := egress.ParseTarget(string(m.GetAddress()))
	return advice.Refusal{Host: target.Host, Port: target.Port}, err == nil
}

type tcpService struct {
	network egress.Network
	granted []string
	table   wire.Tunnels
}

func (s *tcpService) Serve(ctx context.Context, use *Use) (proto.Message, error) {
	if use.Op != "dial" {
		return s.table.Serve(ctx, use.Conn(), use.Op, use)
	}
	var m wire.TCPDial
	if err := use.Decode(&m); err != nil {
		return nil, err
	}
	target, err := egress.ParseTarget(string(m.GetAddress()))
	if err != nil {
		return nil, Deny("%v", err)
	}
	if !s.grants(target) {
		return nil, Deny("%s is not in the tcp grant, which names %s", target, strings.Join(s.granted, ", "))
	}
	// A read-only sub-agent may not dial at all, not even from a hook, since the package's tools could then use
	// the connection that the hook opened.
	if use.Call.Isolation.ReadOnly {
		return nil, Deny("this sub-agent is read-only, and the host cannot tell whether a connection to %s has effects", target)
	}
	return s.table.Open(use.Conn(), func() (net.Conn, error) {
		// The host cannot tell a database query from an update, so it trusts a tool that declares itself
		// read-only.
		if use.Call.ReadOnly {
			use.Record(target.String())
		} else if err := use.Effect(target.String()); err != nil {
			return nil, err
		}
		if err := use.Call.Depart(ctx); err != nil {
			return nil, err
		}
		conn, err := s.network.Dial(ctx, target, func(netip.Addr) bool { return true })
		if err != nil {
			return nil, fmt.Errorf("the host could not connect: %w", err)
		}
		return conn, nil
	})
}

func (s *tcpService) grants(target egress.Target) bool {
	return slices.ContainsFunc(s.granted, func(grant string) bool {
		granted, err := egress.ParseTarget(grant)
		return err == nil && granted == target
	})
}

func (s *tcpService) Close() { s.table.Close() }
