package advice

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/composition"
)

// lookupTimeout bounds the wait for the addresses of a host that the composition names.
const lookupTimeout = 2 * time.Second

var (
	// hostName matches the names that a grant can hold. The last label begins with a letter, since a resolver reads a
	// name such as 0x7f000001 as an address.
	hostName = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}$`)
	// webAddress matches the start of an http or https URL, and captures its host and port.
	webAddress = regexp.MustCompile(`https?://(?:[^\s/@"']*@)?(\[[0-9a-f:]+\]|[a-z0-9_.-]+):(\d+)`)

	// The metadata services of clouds hand out the machine's credentials. Most have a link-local address.
	metadataNames  = []string{"metadata", "instance-data"}
	metadataRanges = []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("64:ff9b::169.254.0.0/112"),
		netip.MustParsePrefix("100.100.100.200/32"), netip.MustParsePrefix("168.63.129.16/32"), netip.MustParsePrefix("192.0.0.192/32"),
		netip.MustParsePrefix("fd00:ec2::/32"), netip.MustParsePrefix("fd20:ce::254/128"), netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"),
	}
)

// OfDenial returns the refusal of a program's connection. A connection does not say what it is for, so that is looked
// for in the package's settings and in hints, such as the arguments and the error of a call.
func (a *Adviser) OfDenial(d egress.Denial, hints string) Refusal {
	r := Refusal{Host: d.Target.Host, Port: d.Target.Port, HTTP: d.HTTP, Method: d.Method, Address: d.Address}
	if r.HTTP || r.Port == 0 {
		return r
	}
	if egress.IsLoopbackName(r.Host) {
		r.Host = "localhost"
	}
	r.HTTP = r.Port == 80 || r.Port == 443
	for _, url := range webAddress.FindAllStringSubmatch(strings.ToLower(excerpt(hints)+" "+a.settings()), -1) {
		host := strings.Trim(url[1], "[]")
		if url[2] == strconv.Itoa(int(r.Port)) && (host == r.Host || r.Host == "localhost" && egress.IsLoopbackName(host)) {
			// Under an http grant the program may use the proxy, which compares the host as the URL spells it.
			r.Host, r.HTTP = host, true
			break
		}
	}
	return r
}

// settings returns the arguments and the values of the variables that the composition gives the package, a line each.
func (a *Adviser) settings() string {
	env := a.Member.Grants.Env
	values := slices.Clone(a.Member.Args)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		values = append(values, env[name])
	}
	return strings.Join(values, "\n")
}

// WithAddresses returns r once for each private address of its host, which an http grant must list. Only a host that
// the operator has written into the package's settings is looked up. Any other r is returned as it is, and its
// addresses come to light once its name is granted.
func (a *Adviser) WithAddresses(ctx context.Context, network egress.Network, r Refusal) []Refusal {
	words := strings.FieldsFunc(strings.ToLower(a.settings()), func(c rune) bool { return strings.ContainsRune("\n /:@=,;?", c) })
	if !r.HTTP || r.Host == "localhost" || !hostName.MatchString(r.Host) || isMetadata(r) || !slices.Contains(words, r.Host) {
		return []Refusal{r}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := network.Addresses(ctx, r.Host, func(netip.Addr) bool { return true }) // A failed lookup adds nothing.
	if len(addresses) == 0 || slices.ContainsFunc(addresses, egress.Rule{}.Admits) {
		return []Refusal{r}
	}
	var all []Refusal
	for _, addr := range addresses[:min(len(addresses), MaxInError)] {
		r.Address = addr
		all = append(all, r)
	}
	return all
}

func (j *judge) onHost(r Refusal) verdict {
	addr, notAddress := netip.ParseAddr(r.Host)
	supersedes := func(other Refusal) bool { return other.Host == r.Host && other.Port != 0 }
	switch {
	case j.holdsSecret(r.Host):
		return verdict{message: j.ID + " tried to reach a host whose name holds a secret. No grant is offered for that."}
	case notAddress != nil && (len(r.Host) > 253 || !hostName.MatchString(r.Host) || strings.HasSuffix(r.Host, ".invalid")),
		addr.Zone() != "", addr.IsUnspecified(), egress.IsStandIn(addr):
		return verdict{}
	case r.Port == 0 && slices.ContainsFunc(j.all, supersedes), j.reaches(r):
		return verdict{}
	}
	place := r.Host
	if r.Port != 0 {
		place = egress.Target{Host: r.Host, Port: r.Port}.String()
	}
	if isMetadata(r) || slices.ContainsFunc(j.all, func(other Refusal) bool { return supersedes(other) && isMetadata(other) }) {
		return verdict{message: fmt.Sprintf("%s was refused %s. No grant is offered, since a cloud hands out the machine's credentials there.", j.ID, place)}
	}
	message := fmt.Sprintf("%s was refused a connection to %s%s.", j.ID, place, whereabouts(r, addr))
	if !r.HTTP && r.Port != 0 {
		return verdict{message, want{tcp: place}}
	}
	w := want{http: httpHost(r), address: r.Address}
	if r.Method != "" && !composition.IsHTTPMethod(r.Method) {
		return verdict{}
	}
	// A grant that names the host already is widened, so that its headers and other limits still apply.
	named := slices.IndexFunc(j.member.Grants.HTTP, func(g composition.HTTPGrant) bool { return names(g, r) && !isAnyHost(g) })
	if named >= 0 {
		w.http = j.member.Grants.HTTP[named].Host
	}
	if r.Method != "" && (named >= 0 || r.Method != http.MethodGet && r.Method != http.MethodHead) {
		w.method, message = r.Method, fmt.Sprintf("%s was refused a request to %s%s; the method %q is not granted there.", j.ID, place, whereabouts(r, addr), r.Method)
	}
	return verdict{message, w}
}

func isAnyHost(g composition.HTTPGrant) bool { return g.Host == "*" || strings.HasPrefix(g.Host, "*:") }

// whereabouts warns that a host is not on the internet, if that is known. addr is the host as an address, or zero.
func whereabouts(r Refusal, addr netip.Addr) string {
	switch {
	case r.Host == "localhost" || addr.IsLoopback():
		return ", which is on this machine"
	case r.Address.IsValid():
		return fmt.Sprintf(", which has the private address %s", r.Address)
	case addr.IsValid() && !(egress.Rule{}).Admits(addr):
		return ", which is a private address"
	}
	return ""
}

// httpHost returns the host of an http grant for r. A grant with no port covers 80 and 443.
func httpHost(r Refusal) string {
	hostport := net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
	if r.Port == 0 || r.Port == 80 || r.Port == 443 {
		return hostport[:strings.LastIndexByte(hostport, ':')]
	}
	return hostport
}

func isMetadata(r Refusal) bool {
	literal, _ := netip.ParseAddr(r.Host)
	label, _, _ := strings.Cut(r.Host, ".")
	return slices.Contains(metadataNames, label) ||
		slices.ContainsFunc(metadataRanges, func(p netip.Prefix) bool { return p.Contains(literal.Unmap()) || p.Contains(r.Address.Unmap()) })
}

// reaches reports whether the package's grants allow r.
func (j *judge) reaches(r Refusal) bool {
	grants := j.member.Grants
	tunnels := func(grant string) bool {
		t, err := egress.ParseTarget(grant)
		sameHost := t.Host == r.Host || !r.Binding && egress.IsLoopbackName(t.Host) && egress.IsLoopbackName(r.Host)
		return err == nil && sameHost && (t.Port == r.Port || r.Port == 0)
	}
	if !r.HTTP && slices.ContainsFunc(grants.TCP, tunnels) {
		return true
	}
	return (r.HTTP || !r.Binding) && slices.ContainsFunc(grants.HTTP, func(g composition.HTTPGrant) bool { return allows(g, r) })
}

// names reports whether an http grant is for the host and port of r.
func names(g composition.HTTPGrant, r Refusal) bool {
	rule, err := egress.NewRule(g.Host, nil)
	target := egress.Target{Host: r.Host, Port: r.Port}
	return err == nil && (rule.Matches(target, 80) || rule.Matches(target, 443) || r.Port == 0 && rule.MatchesHost(r.Host))
}

func allows(g composition.HTTPGrant, r Refusal) bool {
	rule, err := egress.NewRule(g.Host, g.Addresses)
	addr := r.Address
	if literal, err := netip.ParseAddr(r.Host); err == nil {
		addr = literal
	} else if r.Host == "localhost" {
		addr = netip.IPv6Loopback()
	}
	return err == nil && names(g, r) && (!addr.IsValid() || rule.Admits(addr)) &&
		(r.Method == "" || slices.Contains(g.Methods, r.Method) || !r.Binding && g.AnyMethod())
}
