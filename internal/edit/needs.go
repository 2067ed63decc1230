package edit

import (
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

// Needs are the arguments and grants that the user wants to give a package. Folders are relative to the working
// directory.
type Needs struct {
	Args        []string
	Env         map[string]string
	Read, Write []string
	HTTP        []Endpoint
	TCP         []string
	// Allow holds permissions whose grants are plain flags, such as elicitation, sampling and roots.
	Allow []manifest.Permission
}

// An Endpoint is an http grant. Its headers' values may hold ${secret:NAME}.
type Endpoint struct {
	Host    string
	Headers map[string]string
	// Methods and Addresses are to be allowed besides those that the grant allows, which for a new one are GET and HEAD.
	Methods   []string
	Addresses []netip.Addr
}

// Permissions returns the permissions that a server's manifest must ask for before it can be granted n.
func (n Needs) Permissions() []manifest.Permission {
	var all []manifest.Permission
	if len(n.Read)+len(n.Write) > 0 {
		all = append(all, manifest.PermWorkspaceRead)
	}
	if len(n.Write) > 0 {
		all = append(all, manifest.PermWorkspaceWrite)
	}
	if len(n.HTTP) > 0 {
		all = append(all, manifest.PermHTTP)
	}
	if len(n.TCP) > 0 {
		all = append(all, manifest.PermTCP)
	}
	return append(all, n.Allow...)
}

// Lines returns the grants of n as YAML, for a composition in the folder base.
func (n Needs) Lines(base string) []string {
	return style{step: "  "}.blockLines([]*entry{field("grants", n.grantsBeyond(composition.Grants{}, base))}, "- ")
}

// values returns the texts of n that may refer to secrets.
func (n Needs) values() []string {
	values := slices.AppendSeq(slices.Clone(n.Args), maps.Values(n.Env))
	for _, e := range n.HTTP {
		values = slices.AppendSeq(values, maps.Values(e.Headers))
	}
	return values
}

// secrets returns the names of the secrets that n refers to.
func (n Needs) secrets() []string { return composition.SecretsIn(strings.Join(n.values(), " ")) }

// variableFor returns the usual environment variable of a secret, which is its name in capitals.
func variableFor(secret string) string {
	name := strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToUpper(secret))
	if name[0] <= '9' {
		return "_" + name
	}
	return name
}

// grantsBeyond returns, as the value of a package's field "grants", those of n that have lacks. It leaves out a
// folder or a host that have names already, which [draft.widen] is for. Folders are written relative to base.
func (n Needs) grantsBeyond(have composition.Grants, base string) *node {
	tcp, known := list(), slices.Clone(have.TCP)
	for _, address := range n.TCP {
		if !slices.Contains(known, strings.ToLower(address)) {
			known = append(known, strings.ToLower(address))
			tcp.entries = append(tcp.entries, &entry{value: quoted(address)})
		}
	}
	grants := mapping().asBlock()
	grants.put("workspace", n.foldersBeyond(have, base))
	grants.put("http", n.hostsBeyond(have))
	grants.put("tcp", tcp)
	grants.put("env", stringMapping(n.Env))
	for _, p := range n.Allow {
		if grants.own(string(p)) == nil {
			grants.put(string(p), truth())
		}
	}
	return grants
}

func (n Needs) foldersBeyond(have composition.Grants, base string) *node {
	var grants []*node
	known := slices.Clone(have.Workspace)
	for _, dir := range slices.Concat(n.Read, n.Write) {
		if slices.ContainsFunc(known, func(w composition.WorkspaceGrant) bool { return sameFolder(w.Path, dir) }) {
			continue
		}
		access := "read"
		if n.writes(dir) {
			access = "write"
		}
		known = append(known, composition.WorkspaceGrant{Path: dir})
		grants = append(grants, mapping(field("path", quoted(pathFrom(base, dir))), field("access", word(access))))
	}
	return list(grants...)
}

func (n Needs) writes(dir string) bool {
	return slices.ContainsFunc(n.Write, func(other string) bool { return sameFolder(other, dir) })
}

func (n Needs) hostsBeyond(have composition.Grants) *node {
	var grants []*node
	known := slices.Clone(have.HTTP)
	for _, e := range n.HTTP {
		if slices.ContainsFunc(known, func(g composition.HTTPGrant) bool { return strings.EqualFold(g.Host, e.Host) }) {
			continue
		}
		known = append(known, composition.HTTPGrant{Host: e.Host})
		grant := mapping(field("host", quoted(e.Host)))
		grant.put("headers", stringMapping(n.headersFor(e.Host)))
		grant.entries = append(grant.entries, n.limitsBeyond(composition.HTTPGrant{Host: e.Host, Methods: []string{"GET", "HEAD"}}).entries...)
		grants = append(grants, grant)
	}
	return list(grants...)
}

// limitsBeyond returns, as fields to merge into the http grant g, the methods and addresses of n that g lacks.
func (n Needs) limitsBeyond(g composition.HTTPGrant) *node {
	var methods, addresses []string
	for _, e := range n.HTTP {
		if !strings.EqualFold(e.Host, g.Host) {
			continue
		}
		for _, method := range e.Methods {
			if !slices.Contains(g.Methods, method) && !slices.Contains(methods, method) {
				methods = append(methods, method)
			}
		}
		for _, addr := range e.Addresses {
			if !slices.ContainsFunc(g.Addresses, func(p netip.Prefix) bool { return p.Contains(addr) }) && !slices.Contains(addresses, addr.String()) {
				addresses = append(addresses, addr.String())
			}
		}
	}
	if len(methods) > 0 && !g.NamesMethods {
		methods = slices.Concat(g.Methods, methods) // A list takes the place of the defaults.
	}
	fields := mapping()
	fields.put("methods", list(stringItems(methods)...))
	fields.put("addresses", list(stringItems(addresses)...))
	return fields
}

// headersFor returns the headers of all of n's endpoints for a host.
func (n Needs) headersFor(host string) map[string]string {
	headers := make(map[string]string)
	for _, e := range n.HTTP {
		if strings.EqualFold(e.Host, host) {
			maps.Copy(headers, e.Headers)
		}
	}
	return headers
}

// widen adds n to the folders and hosts that the grants at p name already. A second grant for one of them would lack
// the first one's other settings, such as its exclusions.
func (d *draft) widen(p path, have composition.Grants, n Needs) error {
	for i, w := range have.Workspace {
		isWritten := func(other composition.WorkspaceGrant) bool { return other.Write && sameFolder(other.Path, w.Path) }
		if n.writes(w.Path) && !slices.ContainsFunc(have.Workspace, isWritten) {
			if err := d.set(p.key("workspace").item(i).key("access"), word("write")); err != nil {
				return err
			}
		}
	}
	for i, g := range have.HTTP {
		if err := d.setHeaders(p.key("http").item(i).key("headers"), n.headersFor(g.Host)); err != nil {
			return err
		}
		// Of several grants for one host, a request takes the first that allows it.
		if slices.IndexFunc(have.HTTP, func(other composition.HTTPGrant) bool { return other.Host == g.Host }) < i {
			continue
		}
		if err := d.merge(p.key("http").item(i), n.limitsBeyond(g)); err != nil {
			return err
		}
	}
	return nil
}

// setHeaders merges headers into the mapping at p. A header that is there already keeps the spelling of its name.
func (d *draft) setHeaders(p path, headers map[string]string) error {
	fields := stringMapping(headers)
	if old := d.means.at(p); old != nil {
		for _, f := range fields.entries {
			if i := slices.IndexFunc(old.entries, func(e *entry) bool { return strings.EqualFold(e.key.text, f.key.text) }); i >= 0 {
				f.key = old.entries[i].key
			}
		}
	}
	return d.merge(p, fields)
}

func sameFolder(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return hostfs.RealPath(a) == hostfs.RealPath(b)
}

// pathFrom returns the way from the absolute folder base to dir, or dir's absolute path if it is on another drive.
func pathFrom(base, dir string) string {
	dir, _ = filepath.Abs(dir)
	if rel, err := hostfs.Relative(base, dir); err == nil {
		return rel
	}
	return filepath.ToSlash(dir)
}

func stringMapping(values map[string]string) *node {
	m := mapping()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		m.put(name, quoted(values[name]))
	}
	return m
}

func stringItems(values []string) (items []*node) {
	for _, v := range values {
		items = append(items, quoted(v))
	}
	return items
}
