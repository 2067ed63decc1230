package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long a connection to one address is tried alone before the next address is tried beside
	// it.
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

// A RefusedError reports that none of a host's addresses is allowed by the grant.
type RefusedError struct {
	Host string
	// Addr is the first of the host's addresses.
	Addr netip.Addr
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("%s resolves to %s, which is not a public address; if that is meant, list it under the grant's addresses", e.Host, e.Addr)
}

// Addresses resolves host and returns the addresses that admit accepts, or a [*RefusedError] if it accepts
// none.
func (n Network) Addresses(ctx context.Context, host string, admit func(netip.Addr) bool) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}
	if err != nil {
		found, err = n.Resolve(ctx, host)
		if err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	var admitted []netip.Addr
	for _, addr := range found {
		addr = addr.Unmap()
		if admit(addr) && !slices.Contains(admitted, addr) {
			admitted = append(admitted, addr)
		}
	}
	if len(admitted) == 0 {
		return nil, &RefusedError{Host: host, Addr: found[0].Unmap()}
	}
	return admitted, nil
}

// Dial resolves t's host once, and connects to whichever of the addresses that admit accepts answers first.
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
				// Dial has already returned a connection to another address.
				_ = conn.Close()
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
			running--
			err = cmp.Or(err, a.err)
		case <-next:
		}
	}
	return nil, err
}
