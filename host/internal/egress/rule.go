// Package egress decides where a package's traffic may go, and makes the connections. Every connection is dialled
// through a [Network], every HTTP request that the host can read is sent on the [Route] of a grant, and a confined
// program reaches both through a [Proxy].
//
// A [Rule] is checked twice: against the name that is asked for, and against each address as it is dialled. So
// a name cannot pass the check with one address and then connect to another.
package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A ForbiddenError is the error for a request that the grants forbid, as opposed to a failure of the network.
type ForbiddenError string

func (r ForbiddenError) Error() string { return string(r) }

func refuse(format string, args ...any) error { return ForbiddenError(fmt.Sprintf(format, args...)) }

// A Target is the host and port that a connection is asked for. Targets can be compared with ==.
type Target struct {
	// Host is a name in lower case with no final dot, or an address in its usual form.
	Host string
	Port uint16
}

// ParseTarget parses HOST:PORT. Its error does not repeat the text, which may hold a secret.
func ParseTarget(hostport string) (Target, error) {
	host, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return Target{}, errors.New("the address is not HOST:PORT")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return Target{}, errors.New("the port is not a number from 1 to 65535")
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return Target{Host: addr.String(), Port: uint16(port)}, nil
	}
	host = strings.TrimSuffix(host, ".")
	if !isName(host) {
		return Target{}, errors.New("the host is neither an address nor a name in ASCII; write an international name in its xn-- form")
	}
	return Target{Host: strings.ToLower(host), Port: uint16(port)}, nil
}

func isName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return len(s) <= 253 && !slices.ContainsFunc(strings.Split(s, "."), func(label string) bool {
		return label == "" || strings.Trim(label, allowed) != ""
	})
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// A Rule allows connections to one host, to all the names below one domain, or to any host.
type Rule struct {
	// host is empty in the rule for any host.
	host     string
	wildcard bool
	// port is the grant's port, or 0 if the grant names none.
	port   uint16
	ranges []netip.Prefix
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

// NewRule returns the rule for a pattern, which is HOST, *.HOST or * with an optional port. ranges lists the
// non-public addresses that the host may resolve to. A pattern that is an address allows that address, and
// localhost allows loopback.
func NewRule(pattern string, ranges []netip.Prefix) (Rule, error) {
	if pattern == "*" || strings.HasPrefix(pattern, "*:") {
		// A placeholder for the host lets the port be parsed as in any other pattern.
		r, err := NewRule("any"+pattern[1:], nil)
		return Rule{wildcard: true, port: r.port}, err
	}
	pattern, wildcard := strings.CutPrefix(pattern, "*.")
	_, _, noPort := net.SplitHostPort(pattern)
	if noPort != nil {
		pattern = net.JoinHostPort(strings.Trim(pattern, "[]"), "1")
	}
	t, err := ParseTarget(pattern)
	if err != nil {
		return Rule{}, err
	}
	r := Rule{host: t.Host, wildcard: wildcard, ranges: slices.Clone(ranges)}
	if noPort == nil {
		r.port = t.Port
	}
	if addr, err := netip.ParseAddr(t.Host); err == nil && !wildcard {
		r.ranges = append(r.ranges, netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
	} else if t.Host == "localhost" {
		r.ranges = append(r.ranges, loopback...)
	}
	return r, nil
}

// Matches reports whether the rule names t. A rule without a port matches only usualPort, the default of the
// protocol in use.
func (r Rule) Matches(t Target, usualPort uint16) bool {
	return t.Port == cmp.Or(r.port, usualPort) && r.MatchesHost(t.Host)
}

// MatchesHost reports whether the rule names host, at any port.
func (r Rule) MatchesHost(host string) bool {
	if !r.wildcard {
		return host == r.host
	}
	_, notAddress := netip.ParseAddr(host)
	return r.host == "" || notAddress != nil && strings.HasSuffix(host, "."+r.host)
}

// Covers reports whether a grant for the pattern wider reaches every host that a grant for pattern does. No wildcard
// covers an address or localhost, which may be private.
func Covers(wider, pattern string) bool {
	w, err := NewRule(wider, nil)
	if err != nil || !w.wildcard || wider == pattern {
		return wider == pattern
	}
	r, err := NewRule(pattern, nil)
	return err == nil && r.port == w.port && len(r.ranges) == 0 && w.MatchesHost(r.host)
}

// breadth orders rules from the narrowest kind to the widest: one host, a domain, any host.
func (r Rule) breadth() int {
	switch {
	case !r.wildcard:
		return 0
	case r.host != "":
		return 1
	}
	return 2
}

// Admits reports whether the rule allows a connection to the IP address addr: it is public, or is in a private
// range that the grant lists.
func (r Rule) Admits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return public(addr) || within(r.ranges, addr)
}

// refusal returns the [ForbiddenError] of a host whose addresses the rule does not admit.
func (r Rule) refusal(e *RefusedError) error {
	denial := Denial{Target: Target{Host: e.Host, Port: cmp.Or(r.port, usualPorts["https"])}, HTTP: true, Address: e.Addr}
	if r.host == "" {
		return denial.errorf("%s is at %s, which is not a public address and so is not covered by *; if that is meant, give it a grant of its own", e.Host, e.Addr)
	}
	return denial.errorf("%v", e)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// special lists the address ranges, beyond those that netip knows as private, that lead to no server on the
	// internet.
	special = []netip.Prefix{
		// RFC 1122 reserves 0.0.0.0/8 for the local network.
		netip.MustParsePrefix("0.0.0.0/8"),
		// Carrier-grade NAT and many VPNs use 100.64.0.0/10.
		netip.MustParsePrefix("100.64.0.0/10"),
		// The IETF keeps 192.0.0.0/24 for protocol assignments.
		netip.MustParsePrefix("192.0.0.0/24"),
		// Network benchmarks use 198.18.0.0/15.
		netip.MustParsePrefix("198.18.0.0/15"),
		// 240.0.0.0/4 is reserved for future use.
		netip.MustParsePrefix("240.0.0.0/4"),
		// Teredo and 6to4 addresses can wrap any IPv4 address, including a private one.
		netip.MustParsePrefix("2001::/32"),
		netip.MustParsePrefix("2002::/16"),
	}
)

func public(addr netip.Addr) bool {
	// An IPv6-only network reaches IPv4 through NAT64, so the IPv4 address inside is what counts.
	if nat64.Contains(addr) {
		return public(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(special, addr) && (addr.Is4() || globalIPv6.Contains(addr))
}
