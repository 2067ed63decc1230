// Package tcp is the binding that tunnels connections for a package. A grant names a host and a port
// exactly and has no list of addresses, so it holds wherever that name resolves.
package tcp

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/wire"
)

// Kind returns the tcp binding on a network.
func Kind(network egress.Network) binding.Kind {
	return binding.Kind{
		Name:     "tcp",
		Detached: []string{"read", "write", "shutdown", "close"},
		Grant:    func(env *binding.Env) (any, bool) { return env.Package.Grants.TCP, len(env.Package.Grants.TCP) > 0 },
		Open: func(env *binding.Env) (binding.Service, error) {
			return &service{network: network, granted: env.Package.Grants.TCP}, nil
		},
	}
}

type service struct {
	network egress.Network
	granted []string
	table   wire.Tunnels
}

func (s *service) Serve(ctx context.Context, use *binding.Use) (proto.Message, error) {
	if use.Op != "dial" {
		return s.table.Serve(ctx, use.Conn(), use.Op, use)
	}
	var m wire.TCPDial
	if err := use.Decode(&m); err != nil {
		return nil, err
	}
	target, err := egress.ParseTarget(string(m.GetAddress()))
	if err != nil {
		return nil, binding.Deny("%v", err)
	}
	if !s.grants(target) {
		return nil, binding.Deny("%s is not in the tcp grant, which names %s", target, strings.Join(s.granted, ", "))
	}
	if use.Call.Isolation.ReadOnly { // a hook too, whose connection the package's tools could use
		return nil, binding.Deny("this sub-agent is read-only, and the host cannot tell whether a connection to %s has effects", target)
	}
	return s.table.Open(use.Conn(), func() (net.Conn, error) {
		// The host cannot tell a query from an update, so it takes a read-only tool at its word.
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

func (s *service) grants(target egress.Target) bool {
	return slices.ContainsFunc(s.granted, func(grant string) bool {
		granted, err := egress.ParseTarget(grant)
		return err == nil && granted == target
	})
}

func (s *service) Close() { s.table.Close() }
