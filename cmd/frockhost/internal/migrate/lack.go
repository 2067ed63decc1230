package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// A Lack is the authority that a server wants and has not got.
type Lack struct {
	// Each of Wants completes "the server wants to".
	Wants []string `json:"wants,omitempty"`
	// Remedy gives it all. It is nil for a server that the composition does not list.
	Remedy *edit.Recipe `json:"remedy,omitempty"`

	needs edit.Needs
}

func lackOf(questions []question) (l Lack) {
	for _, q := range questions {
		l.Wants, l.needs = append(l.Wants, q.wish), joined(l.needs, q.grant)
	}
	return l
}

// findRemedy works out the remedy of the package with the given source, in the composition as it is saved.
func (l *Lack) findRemedy(saved *edit.Document, source string) {
	if len(l.Wants) > 0 && source != "" {
		l.Remedy = new(saved.RecipeFor(source, l.needs))
	}
}

// ungranted returns the plan's questions whose grants its listed package has not got.
func (p *plan) ungranted() []question {
	has := p.listed.Grants
	return slices.DeleteFunc(slices.Clone(p.questions), func(q question) bool {
		switch g := q.grant; {
		case len(g.Read) > 0:
			return slices.ContainsFunc(has.Workspace, func(w composition.WorkspaceGrant) bool { return hostfs.Within(g.Read[0], w.Path) })
		case len(g.Write) > 0:
			return slices.ContainsFunc(has.Workspace, func(w composition.WorkspaceGrant) bool { return w.Write && hostfs.Within(g.Write[0], w.Path) })
		case len(g.HTTP) > 0:
			return slices.ContainsFunc(has.HTTP, func(h composition.HTTPGrant) bool { return h.Host == g.HTTP[0].Host || h.Host == "*" })
		case len(g.TCP) > 0:
			return slices.Contains(has.TCP, g.TCP[0])
		}
		return true
	})
}

// command returns the arguments of the frockhost command that adds the server with all that it wants, or nil if that
// command has no flags for some of the entry.
func (j *job) command() []string {
	r := j.request
	differentlyNamed := func(s manage.Secret) bool { return strings.ToUpper(s.Name) != s.Variable }
	spec := j.entry.Package
	choosesScope := r.Scope != composition.ScopeSession
	if r.Tools.Chooses() || choosesScope || spec.Bin+spec.Python != "" || len(spec.With) > 0 || len(r.Command) > 2 || slices.ContainsFunc(r.Secrets, differentlyNamed) {
		return nil
	}
	for _, q := range j.refused {
		r.Needs = joined(r.Needs, q.grant)
	}
	source := r.Source
	if r.Package != nil {
		source = spec.String()
	} else if len(r.Command) > 0 {
		source = r.Command[len(r.Command)-1]
	}
	words := []string{"add", source, "--id", r.ID, "--auto-prefix"}
	add := func(flag string, values ...string) {
		for _, value := range values {
			words = append(words, flag, value)
		}
	}
	add("--read", r.Read...)
	add("--write", r.Write...)
	add("--tcp", r.TCP...)
	for _, endpoint := range r.HTTP {
		add("--http", endpoint.Host)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		add("--env", name+"="+r.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		add("--header", name+": "+r.Headers[name])
	}
	if len(r.Args) > 0 {
		words = slices.Concat(words, []string{"--"}, r.Args)
	}
	return words
}
