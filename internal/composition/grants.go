package composition

import (
	"fmt"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/frockhost/frockhost/manifest"
)

// A grantKind ties a field of a member's grants to the permissions that ask for
// it. A new grant is a field of [Grants] and a row of grantKinds.
type grantKind struct {
	field string
	// answers lists the permissions by which a manifest asks for this grant. Any one of them is enough.
	answers []manifest.Permission
	example string // example is a value of the field, to show in a remedy.
	servers bool   // servers is true if an MCP server can be given this grant.
	decode  func(*Grants, value)
	given   func(*Grants) bool
	clear   func(*Grants)
}

var grantKinds = []grantKind{
	{
		field:   "workspace",
		answers: []manifest.Permission{manifest.PermWorkspaceRead, manifest.PermWorkspaceWrite},
		example: "[{path: FOLDER, access: read}]",
		servers: true,
		decode:  func(g *Grants, v value) { g.Workspace = listOf(v, decodeWorkspaceGrant) },
		given:   func(g *Grants) bool { return len(g.Workspace) > 0 },
		clear:   func(g *Grants) { g.Workspace = nil },
	},
	{
		field:   "http",
		answers: []manifest.Permission{manifest.PermHTTP},
		example: "[{host: HOST}]",
		servers: true,
		decode:  func(g *Grants, v value) { g.HTTP = listOf(v, decodeHTTPGrant) },
		given:   func(g *Grants) bool { return len(g.HTTP) > 0 },
		clear:   func(g *Grants) { g.HTTP = nil },
	},
	{
		field:   "commands",
		answers: []manifest.Permission{manifest.PermCommands},
		example: "{NAME: {argv: [PROGRAM, ARGUMENT]}}",
		decode:  func(g *Grants, v value) { g.Commands = decodeCommands(v) },
		given:   func(g *Grants) bool { return len(g.Commands) > 0 },
		clear:   func(g *Grants) { g.Commands = nil },
	},
	listGrant(manifest.PermTCP, `["HOST:PORT"]`, decodeTCPGrant, func(g *Grants) *[]string { return &g.TCP }).forServers(),
	listGrant(manifest.PermSecrets, "[NAME]", decodeSecretGrant, func(g *Grants) *[]string { return &g.Secrets }),
	listGrant(manifest.PermTools, "[PATTERN]", value.toolPattern, func(g *Grants) *[]string { return &g.Tools }),
	flagGrant(manifest.PermStore, func(g *Grants) *bool { return &g.Store }),
	flagGrant(manifest.PermModel, func(g *Grants) *bool { return &g.Model }),
	flagGrant(manifest.PermNotify, func(g *Grants) *bool { return &g.Notify }),
	flagGrant(manifest.PermSchedule, func(g *Grants) *bool { return &g.Schedule }),
	flagGrant(manifest.PermElicitation, func(g *Grants) *bool { return &g.Elicitation }).forServers(),
	flagGrant(manifest.PermSampling, func(g *Grants) *bool { return &g.Sampling }).forServers(),
	flagGrant(manifest.PermRoots, func(g *Grants) *bool { return &g.Roots }).forServers(),
}

func (k grantKind) forServers() grantKind {
	k.servers = true
	return k
}

// listGrant describes a grant that is a set of strings, and whose field has the name of its permission.
func listGrant(p manifest.Permission, example string, item func(value) string, list func(*Grants) *[]string) grantKind {
	return grantKind{
		field: string(p), answers: []manifest.Permission{p}, example: example,
		decode: func(g *Grants, v value) { *list(g) = sorted(listOf(v, item)) },
		given:  func(g *Grants) bool { return len(*list(g)) > 0 },
		clear:  func(g *Grants) { *list(g) = nil },
	}
}

// flagGrant describes a grant that is true or false, and whose field has the name of its permission.
func flagGrant(p manifest.Permission, flag func(*Grants) *bool) grantKind {
	return grantKind{
		field: string(p), answers: []manifest.Permission{p}, example: "true",
		decode: func(g *Grants, v value) { *flag(g) = v.boolean() },
		given:  func(g *Grants) bool { return *flag(g) },
		clear:  func(g *Grants) { *flag(g) = false },
	}
}

func (g *Grants) decode(v value) {
	// env is not in grantKinds, because no permission asks for it.
	known := fields{"env": func(v value) { g.Env = decodeEnv(v) }}
	for _, kind := range grantKinds {
		known[kind.field] = func(v value) { kind.decode(g, v) }
	}
	v.fields(known)
}

// unaskedOfServers lists the permissions that a server on this machine need not ask for. Its manifest is written by the
// operator's own wrap, from the same flags as its grants, so a second list would guard nothing.
var unaskedOfServers = []manifest.Permission{manifest.PermWorkspaceRead, manifest.PermWorkspaceWrite, manifest.PermHTTP, manifest.PermTCP}

// mayHave reports whether the package can be given the grant that answers p.
func (pkg *Package) mayHave(p manifest.Permission) bool {
	return slices.Contains(pkg.Manifest.Permissions, p) || pkg.isServer() && !pkg.Manifest.Runtime.IsRemote() && slices.Contains(unaskedOfServers, p)
}

// usableGrants returns a copy of the package's grants that keeps only those which it may have.
func (pkg *Package) usableGrants() Grants {
	out := pkg.Grants
	for _, kind := range grantKinds {
		if !slices.ContainsFunc(kind.answers, pkg.mayHave) {
			kind.clear(&out)
		}
	}
	if !pkg.mayHave(manifest.PermWorkspaceWrite) {
		out.Workspace = slices.Clone(out.Workspace)
		for i := range out.Workspace {
			out.Workspace[i].Write = false
		}
	}
	return out
}

// An Ungranted is a permission that a package asks for and is not given.
type Ungranted struct {
	Permission manifest.Permission `json:"permission"`
	// Grant is the line that would give it, under the package's grants. Words in capitals stand for values.
	Grant string `json:"grant"`
}

// Warning returns the message with which a [Plan] warns of u.
func (u Ungranted) Warning() string {
	return fmt.Sprintf("asks for %s, which is not granted, so its uses answer unavailable", u.Permission)
}

// Lacks returns those of the permissions that g does not give.
func (g *Grants) Lacks(permissions []manifest.Permission) (lacking []Ungranted) {
	for _, p := range permissions {
		i := slices.IndexFunc(grantKinds, func(k grantKind) bool { return slices.Contains(k.answers, p) })
		switch {
		case p == manifest.PermWorkspaceWrite && !g.writes():
			lacking = append(lacking, Ungranted{p, "workspace: [{path: FOLDER, access: write}]"})
		case i >= 0 && !grantKinds[i].given(g):
			lacking = append(lacking, Ungranted{p, grantKinds[i].field + ": " + grantKinds[i].example})
		}
	}
	return lacking
}

func (g *Grants) writes() bool {
	return slices.ContainsFunc(g.Workspace, func(w WorkspaceGrant) bool { return w.Write })
}

func decodeWorkspaceGrant(v value) WorkspaceGrant {
	var g WorkspaceGrant
	v.fields(fields{
		"path":    func(v value) { g.Path = v.path() },
		"access":  func(v value) { g.Write = v.oneOf("read", "write") == "write" },
		"exclude": func(v value) { g.Exclude = sorted(listOf(v, decodeFilePattern)) },
		"include": func(v value) { g.Include = sorted(listOf(v, decodeFilePattern)) },
		"direct":  func(v value) { g.Direct = v.boolean() },
	}, "path")
	return g
}

func decodeFilePattern(v value) string {
	s := v.nonEmpty()
	if !doublestar.ValidatePattern(s) {
		v.errorf(`%s is not a file pattern such as "*.env" or "private/**"`, quote(s))
	}
	return s
}
