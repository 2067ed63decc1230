package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long an address has before the next is tried beside it.
	headStart = 300 * time.Millisecond
)

// A Network resolves names and opens connections. Tests supply their own.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Connect func(ctx context.Context, network, address string) (net.Conn, error)
}

// System returns the machine's network.
func System() Network {
	return Network{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Connect: (&net.Dialer{Timeout: dialTimeout}).DialContext,
	}
}

// A RefusedError says that a host has no address that is admitted.
type RefusedError struct {
	Host string
	Addr netip.Addr // the first that it has
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("%s resolves to %s, which is not admitted", e.Host, e.Addr)
}

// Addresses returns those of host's addresses that admit accepts, or a [*RefusedError] if none is.
func (n Network) Addresses(ctx context.Context, host string, admit func(netip.Addr) bool) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}
	if err != nil {
		if found, err = n.Resolve(ctx, host); err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	var admitted []netip.Addr
	for _, addr := range found {
		if addr = addr.Unmap(); admit(addr) && !slices.Contains(admitted, addr) {
			admitted = append(admitted, addr)
		}
	}
	if len(admitted) == 0 {
		return nil, &RefusedError{Host: host, Addr: found[0].Unmap()}
	}
	return admitted, nil
}

// Dial resolves t once and connects to the first of its admitted addresses that answers.
func (n Network) Dial(ctx context.Context, t Target, admit func(netip.Addr) bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := n.Addresses(ctx, t.Host, admit)
	if err != nil {
		return nil, err
	}
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts, returned := make(chan attempt), make(chan struct{})
	defer close(returned)
	try := func(addr netip.Addr) {
		conn, err := n.Connect(ctx, "tcp", netip.AddrPortFrom(addr, t.Port).String())
		select {
		case attempts <- attempt{conn, err}:
		case <-returned:
			if err == nil {
				_ = conn.Close() // another was quicker
			}
		}
	}
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go try(addrs[0])
			addrs, next = addrs[1:], time.After(headStart)
			running++
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			if running--; err == nil {
				err = a.err
			}
		case <-next:
		}
	}
	return nil, err
}
