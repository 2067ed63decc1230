// Package egress decides where a package's traffic may go, and makes the connections. A [Rule] is
// checked twice: against the name that is asked for, and against each address as it is dialled, so
// a name cannot pass with one address and connect to another.
package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Target is where a connection is asked for. Equal targets are ==.
type Target struct {
	// Host is a name in lower case with no final dot, or an address in its usual form.
	Host string
	Port uint16
}

// ParseTarget reads HOST:PORT. Its error does not repeat the text.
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
	if host = strings.TrimSuffix(host, "."); !isName(host) {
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

// A Rule admits one host, or the names below one.
type Rule struct {
	host     string
	wildcard bool
	port     uint16 // 0 if the grant names none
	ranges   []netip.Prefix
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

// NewRule takes host, *.host or either with a port, and the restricted ranges that it may resolve
// to. An address admits itself, and localhost admits loopback.
func NewRule(pattern string, ranges []netip.Prefix) (Rule, error) {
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

// Matches reports whether the rule names t. One without a port means usualPort, the protocol's.
func (r Rule) Matches(t Target, usualPort uint16) bool {
	if t.Port != r.port && (r.port != 0 || t.Port != usualPort) {
		return false
	}
	if !r.wildcard {
		return t.Host == r.host
	}
	_, notAddress := netip.ParseAddr(t.Host)
	return notAddress != nil && strings.HasSuffix(t.Host, "."+r.host)
}

// Admits reports whether addr is public, or in a range that the rule names.
func (r Rule) Admits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return public(addr) || within(r.ranges, addr)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// special are the ranges, beyond those that netip knows, that lead to no server on the internet.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),     // this network
		netip.MustParsePrefix("100.64.0.0/10"), // carrier-grade NAT, and many VPNs
		netip.MustParsePrefix("192.0.0.0/24"),  // protocol assignments
		netip.MustParsePrefix("198.18.0.0/15"), // benchmarking
		netip.MustParsePrefix("240.0.0.0/4"),   // reserved
		netip.MustParsePrefix("2001::/32"),     // Teredo, which wraps any IPv4 address
		netip.MustParsePrefix("2002::/16"),     // 6to4, likewise
	}
)

func public(addr netip.Addr) bool {
	if nat64.Contains(addr) { // how an IPv6-only network reaches IPv4
		return public(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(special, addr) && (addr.Is4() || globalIPv6.Contains(addr))
}
