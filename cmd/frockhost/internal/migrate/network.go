package migrate

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
)

// databasePorts holds the usual port of each scheme that names a database.
var databasePorts = map[string]string{
	"postgres": "5432", "postgresql": "5432", "pg": "5432", "mysql": "3306", "mariadb": "3306", "redis": "6379", "rediss": "6379", "valkey": "6379",
	"mongodb": "27017", "mongo": "27017", "sqlserver": "1433", "mssql": "1433", "bolt": "7687", "neo4j": "7687", "clickhouse": "9000",
}

var (
	// addressIn captures an address's scheme, what follows a + in that, and its hosts.
	addressIn = regexp.MustCompile(`(?i)\b([a-z][a-z0-9]*)(\+[a-z0-9]+)?://(?:[^\s"]*@)?([^\s/?#;"']+)`)
	// databaseHost matches a variable such as PGHOST or MYSQL_HOST, and captures what comes before HOST.
	databaseHost = regexp.MustCompile(`^(([A-Z]+)_?)HOST$`)
	hostAndPort  = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?$`)
)

// databases returns the hosts in the databases' URLs that the entry spells out.
func (p *plan) databases() (hosts []string) {
	for _, text := range p.texts() {
		for _, m := range addressIn.FindAllStringSubmatch(text, -1) {
			if databasePorts[strings.ToLower(m[1])] != "" {
				hosts = append(hosts, strings.Split(m[3], ",")...)
			}
		}
	}
	return hosts
}

func addrOf(address string) netip.Addr {
	addr, _ := netip.ParseAddr((&url.URL{Host: address}).Hostname()) // A name gives the zero address.
	return addr
}

func isLoopback(address string) bool {
	return (&url.URL{Host: address}).Hostname() == "localhost" || addrOf(address).IsLoopback()
}

// planNetwork grants the databases whose addresses the entry spells out, and asks about the other hosts that it names.
func (p *plan) planNetwork() error {
	p.hasLocalDatabase = slices.ContainsFunc(p.databases(), isLoopback)
	for _, text := range p.texts() {
		addresses := addressIn.FindAllStringSubmatch(text, -1)
		spelt := len(addresses) > 0 && !slices.ContainsFunc(addresses, func(m []string) bool { return strings.Contains(m[3], "${") })
		if !spelt {
			addresses = addressIn.FindAllStringSubmatch(p.valueNow(text), -1)
		}
		for _, m := range addresses {
			if err := p.planAddress(strings.ToLower(m[1]), m[2], m[3], spelt); err != nil {
				return err
			}
		}
	}
	env := p.request.Env
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if m := databaseHost.FindStringSubmatch(name); m != nil {
			p.planDatabase(p.valueNow(env[name]), cmp.Or(p.valueNow(env[m[1]+"PORT"]), databasePorts[strings.ToLower(m[2])]), false)
		}
	}
	return nil
}

// valueNow returns a text with the values that the user's variables have now. A literal credential stays hidden.
func (p *plan) valueNow(text string) string {
	return composition.ExpandSecrets(text, func(name string) string {
		for _, s := range p.request.Secrets {
			if _, isUsers := p.origins[name]; isUsers && s.Name == name {
				return cmp.Or(os.Getenv(s.Variable), s.Value, "$")
			}
		}
		return "$"
	})
}

func (p *plan) planAddress(scheme, variant, hosts string, spelt bool) error {
	switch {
	case strings.EqualFold(variant, "+srv"):
		return errors.New("its database is found through SRV records, which a confined server cannot look up; write the address with the hosts themselves")
	case databasePorts[scheme] != "":
		for host := range strings.SplitSeq(hosts, ",") {
			p.planDatabase(host, databasePorts[scheme], spelt)
		}
	case (scheme == "http" || scheme == "https") && hostAndPort.MatchString(hosts):
		host := composition.HostOf(&url.URL{Scheme: scheme, Host: hosts})
		p.ask(question{wish: "reach " + host, grant: edit.Needs{HTTP: []edit.Endpoint{{Host: host}}}})
	}
	return nil
}

// planDatabase grants a database's address, or asks for it. spelt is set if the entry has it in a database's URL.
func (p *plan) planDatabase(host, port string, spelt bool) {
	m := hostAndPort.FindStringSubmatch(host)
	if m == nil || m[2]+port == "" {
		return
	}
	address := net.JoinHostPort(strings.Trim(m[1], "[]"), cmp.Or(strings.TrimPrefix(m[2], ":"), port))
	// The code is the file's choice too, and could pass on all that it gets.
	couldLeak := !isLoopback(address) && (len(p.usersVariables()) > 0 || len(p.request.Read) > 0 || p.hasLocalDatabase)
	switch {
	case !hostAndPort.MatchString(address), slices.Contains(p.request.TCP, address):
	case !spelt || couldLeak || addrOf(address).Unmap().IsLinkLocalUnicast():
		p.ask(question{wish: "connect to " + address, grant: edit.Needs{TCP: []string{address}}})
	default:
		p.request.TCP = append(p.request.TCP, address)
		p.notef("it may connect to %s", address)
	}
}

// addExposure adds to each wish for a connection what the server could send over it. For a listed package it comes
// after [plan.difference], which finds the variables that the package really reads.
func (p *plan) addExposure() {
	held := p.heldVariables()
	for _, dir := range p.request.Read {
		held = append(held, "the files in "+p.spell(dir))
	}
	for i, q := range p.questions {
		if len(held) > 0 && len(q.grant.HTTP)+len(q.grant.TCP) > 0 {
			p.questions[i].wish += ", and so could send " + strings.Join(held, ", ") + " there"
		}
	}
}

// heldVariables names the server's secrets that may be the user's own. That includes a literal which is read from a
// variable of its own name.
func (p *plan) heldVariables() (held []string) {
	for _, s := range p.used() {
		variable := s.Variable
		if p.listed != nil {
			variable = p.counterparts[s.Name]
		}
		switch o, isUsers := p.origins[s.Name]; {
		case isUsers && (variable == o.variable || variable == ""):
			held = append(held, o.String())
		case isUsers || variable != "" && !strings.HasPrefix(variable, literalPrefix):
			held = append(held, "$"+variable)
		}
	}
	return held
}
