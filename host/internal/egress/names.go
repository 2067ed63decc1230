package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// maxNames is how many names a program can look up. Only a wildcard grant lets it get that far.
	maxNames = 1 << 16
	// maxDecoys is how many names there may be before one that is not granted no longer gets an address, so that such
	// names cannot crowd out the granted ones.
	maxDecoys = 1 << 12
)

// namePrefix is the start of the loopback addresses that stand for names. Their last two bytes number the name.
var namePrefix = [2]byte{127, 77}

// IsStandIn reports whether addr is among those that stand for names in a program's namespace.
func IsStandIn(addr netip.Addr) bool { return addr.Is4() && [2]byte(addr.AsSlice()) == namePrefix }

// A directory gives each name that a program looks up an address of its own, which never changes. The zero
// directory is ready, and it is safe for concurrent use.
type directory struct {
	mu      sync.Mutex
	names   []string
	numbers map[string]int
}

// addressOf returns the address of name. It refuses a new name if the directory holds as many as limit.
func (d *directory) addressOf(name string, limit int) (netip.Addr, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, known := d.numbers[name]
	if !known {
		if len(d.names) >= limit {
			return netip.Addr{}, refuse("the program has looked up %d names, which is the limit", limit)
		}
		if d.numbers == nil {
			d.numbers = map[string]int{}
		}
		n = len(d.names)
		d.names, d.numbers[name] = append(d.names, name), n
	}
	return netip.AddrFrom4([4]byte{namePrefix[0], namePrefix[1], byte(n >> 8), byte(n)}), nil
}

// nameOf returns the name that addr stands for, or addr itself as text if it stands for none.
func (d *directory) nameOf(addr netip.Addr) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := addr.AsSlice()
	if IsStandIn(addr) {
		if n := int(b[2])<<8 | int(b[3]); n < len(d.names) {
			return d.names[n]
		}
	}
	return addr.String()
}

// Hosts returns the /etc/hosts of a program on the machine named self. The machine's own file would send the program
// to addresses from which the proxy cannot tell the name.
func (p *Proxy) Hosts(self string) []byte {
	hosts := []byte("127.0.0.1 localhost\n")
	self = strings.ToLower(self)
	if !isName(self) || self == "localhost" {
		return hosts
	}
	// The directory cannot be full before the program has started.
	addr, _ := p.names.addressOf(self, maxNames)
	return fmt.Appendf(hosts, "%s %s\n", addr, self)
}

// serveNames answers the program's DNS queries until the proxy is closed.
func (p *Proxy) serveNames(socket net.PacketConn) {
	defer p.closeAtEnd(socket)()
	query := make([]byte, 1500)
	for {
		n, from, err := socket.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if reply, err := p.answer(query[:n]); err == nil {
			// A resolver asks again if a reply is lost.
			_, _ = socket.WriteTo(reply, from)
		}
	}
}

// answer returns the reply to a DNS query. A name has one IPv4 address and no other record, or does not exist.
func (p *Proxy) answer(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	q, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	name := strings.ToLower(strings.TrimSuffix(q.Name.String(), "."))
	addr, err := p.lookUp(name)
	// A resolver asks for both kinds of address at once, and one refusal in the log is enough.
	if err != nil && q.Type == dnsmessage.TypeA {
		p.failed(Use{Target: "RESOLVE " + name}, err)
	}
	if _, denied := DenialOf(err); denied && p.sockets.Tap != nil {
		addr, err = p.names.addressOf(name, maxDecoys)
	}
	if err != nil {
		reply.RCode = dnsmessage.RCodeNameError
	} else if q.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	return reply.Pack()
}

// lookUp returns the address that stands for name, or a [ForbiddenError] if no grant names it.
func (p *Proxy) lookUp(name string) (netip.Addr, error) {
	granted := slices.ContainsFunc(p.tcp, func(t Target) bool { return t.Host == name }) ||
		slices.ContainsFunc(p.routes, func(r *Route) bool { return r.Rule.MatchesHost(name) })
	const refusal = "no http or tcp grant names it"
	switch {
	case !isName(name):
		return netip.Addr{}, ForbiddenError(refusal)
	case !granted:
		return netip.Addr{}, Denial{Target: Target{Host: name}}.errorf(refusal)
	}
	return p.names.addressOf(name, maxNames)
}
