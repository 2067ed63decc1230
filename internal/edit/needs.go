package edit

import (
	"maps"
	"net/textproto"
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
	// Allow holds the permissions whose grants are plain flags: elicitation, sampling and roots.
	Allow []manifest.Permission
}

// An Endpoint is an http grant. Its headers' values may hold ${secret:NAME}.
type Endpoint struct {
	Host    string
	Headers map[string]string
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

// fields returns the needs as fields of a package in the composition file.
func (n Needs) fields(file string) (entry yamlMapping) {
	var roots, hosts yamlList
	for _, path := range withoutRepeats(n.Read) {
		roots = append(roots, yamlMapping{{"path", folder(path, file)}, {"access", yamlWord("read")}})
	}
	for _, path := range withoutRepeats(n.Write) {
		roots = append(roots, yamlMapping{{"path", folder(path, file)}, {"access", yamlWord("write")}})
	}
	for _, e := range n.HTTP {
		grant := yamlMapping{{"host", yamlText(e.Host)}}
		if len(e.Headers) > 0 {
			grant = append(grant, yamlField{"headers", mappingOf(e.Headers)})
		}
		hosts = append(hosts, grant)
	}

	var grants yamlMapping
	for _, f := range []yamlField{{"workspace", roots}, {"http", hosts}, {"tcp", texts(withoutRepeats(n.TCP))}} {
		if len(f.value.(yamlList)) > 0 {
			grants = append(grants, f)
		}
	}
	if len(n.Env) > 0 {
		grants = append(grants, yamlField{"env", mappingOf(n.Env)})
	}
	for _, p := range withoutRepeats(n.Allow) {
		grants = append(grants, yamlField{string(p), yamlTrue{}})
	}
	if len(n.Args) > 0 {
		entry = append(entry, yamlField{"args", texts(n.Args)})
	}
	if len(grants) > 0 {
		entry = append(entry, yamlField{"grants", grants})
	}
	return entry
}

// secrets returns the names of the secrets that the needs refer to.
func (n Needs) secrets() []string {
	values := slices.AppendSeq(slices.Clone(n.Args), maps.Values(n.Env))
	for _, e := range n.HTTP {
		values = slices.AppendSeq(values, maps.Values(e.Headers))
	}
	return composition.SecretsIn(strings.Join(values, " "))
}

func variableFor(secret string) string {
	name := strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToUpper(secret))
	if name[0] <= '9' {
		return "_" + name
	}
	return name
}

// beyond returns the needs that the package m does not meet yet.
func (n Needs) beyond(m composition.Member) Needs {
	g := m.Grants
	granted := func(write bool) func(string) bool {
		return func(path string) bool {
			return slices.ContainsFunc(g.Workspace, func(w composition.WorkspaceGrant) bool { return sameFolder(w.Path, path) && (w.Write || !write) })
		}
	}
	flags := map[manifest.Permission]bool{manifest.PermElicitation: g.Elicitation, manifest.PermSampling: g.Sampling, manifest.PermRoots: g.Roots}
	rest := Needs{
		Env:   maps.Clone(n.Env),
		Read:  slices.DeleteFunc(slices.Clone(n.Read), granted(false)),
		Write: slices.DeleteFunc(slices.Clone(n.Write), granted(true)),
		HTTP:  slices.DeleteFunc(slices.Clone(n.HTTP), func(e Endpoint) bool { return slices.ContainsFunc(g.HTTP, e.isMetBy) }),
		TCP:   slices.DeleteFunc(slices.Clone(n.TCP), func(address string) bool { return slices.Contains(g.TCP, strings.ToLower(address)) }),
		Allow: slices.DeleteFunc(slices.Clone(n.Allow), func(p manifest.Permission) bool { return flags[p] }),
	}
	maps.DeleteFunc(rest.Env, func(name, value string) bool {
		old, ok := g.Env[name]
		return ok && old == value
	})
	if !slices.Equal(n.Args, m.Args) {
		rest.Args = n.Args
	}
	return rest
}

func (e Endpoint) isMetBy(g composition.HTTPGrant) bool {
	for name, value := range e.Headers {
		if g.Headers[textproto.CanonicalMIMEHeaderKey(name)] != strings.TrimSpace(value) {
			return false
		}
	}
	return strings.EqualFold(e.Host, g.Host)
}

func sameFolder(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return hostfs.RealPath(a) == hostfs.RealPath(b)
}

// folder returns the way from the composition file's folder to path, or path itself if it is on another drive.
func folder(path, file string) yamlText {
	path, _ = filepath.Abs(path)
	base, _ := filepath.Abs(filepath.Dir(file))
	if rel, err := hostfs.Relative(base, path); err == nil {
		return yamlText(rel)
	}
	return yamlText(filepath.ToSlash(path))
}

func mappingOf(values map[string]string) (m yamlMapping) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		m = append(m, yamlField{name, yamlText(values[name])})
	}
	return m
}

func withoutRepeats[T comparable](items []T) (kept []T) {
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
