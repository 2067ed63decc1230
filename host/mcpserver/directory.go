package mcpserver

import (
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host"
)

// Each server chooses its URIs without knowing of the others, but a client sees them all as one server's. A URI that
// only one server has is left as it is, since texts and links refer to it. One that several have is qualified for each
// of them: qualifier, the package's id and a slash are put before it. So is a template that could give another server's
// URI. The qualified form of any URI can always be read.
const qualifier = "frockhost:resource/"

func qualify(s *host.Server, uri string) string { return qualifier + s.Package + "/" + uri }

// A directory holds what each server listed as its resources and templates. It is immutable.
type directory []shelf

// A shelf is one server's part of a directory.
type shelf struct {
	server               *host.Server
	resources, templates []object
	uris                 map[string]bool // uris has the URI of each resource, and the text of each template.
	patterns             []pattern       // patterns has an item for each template.
}

func newShelf(s *host.Server, listed object) shelf {
	sh := shelf{server: s, resources: listed.objects("resources"), templates: listed.objects("resourceTemplates"), uris: map[string]bool{}}
	for _, r := range sh.resources {
		sh.uris[r.text("uri")] = true
	}
	for _, t := range sh.templates {
		sh.uris[t.text("uriTemplate")] = true
		sh.patterns = append(sh.patterns, patternOf(t.text("uriTemplate")))
	}
	return sh
}

// A pattern is the fixed text at the two ends of a URI template. It matches every URI that the template gives.
type pattern struct{ start, end string }

func patternOf(template string) pattern {
	start, _, _ := strings.Cut(template, "{")
	return pattern{start, template[strings.LastIndex(template, "}")+1:]}
}

func (p pattern) matches(uri string) bool {
	return strings.HasPrefix(uri, p.start) && strings.HasSuffix(uri, p.end)
}

// overlaps reports whether some URI matches both patterns.
func (p pattern) overlaps(q pattern) bool {
	return (strings.HasPrefix(p.start, q.start) || strings.HasPrefix(q.start, p.start)) &&
		(strings.HasSuffix(p.end, q.end) || strings.HasSuffix(q.end, p.end))
}

// competes reports whether the shelf has a resource or a template whose URI may match p.
func (sh shelf) competes(p pattern) bool {
	for uri := range sh.uris {
		if p.matches(uri) {
			return true
		}
	}
	return slices.ContainsFunc(sh.patterns, p.overlaps)
}

// resources returns every server's resources, as a client sees them.
func (d directory) resources() []object {
	return d.list("uri", func(sh shelf) []object { return sh.resources }, func(other shelf, uri string) bool { return other.uris[uri] })
}

// templates returns every server's templates, as a client sees them.
func (d directory) templates() []object {
	return d.list("uriTemplate", func(sh shelf) []object { return sh.templates },
		func(other shelf, template string) bool { return other.competes(patternOf(template)) })
}

// list joins the items of all shelves, and qualifies the named member of each item that clashes with another shelf.
func (d directory) list(member string, items func(shelf) []object, clashes func(other shelf, uri string) bool) []object {
	all := []object{}
	for _, sh := range d {
		for _, item := range items(sh) {
			uri := item.text(member)
			shared := slices.ContainsFunc(d, func(other shelf) bool { return other.server != sh.server && clashes(other, uri) })
			// A server's own URI may look qualified, by design or because the server is another frockhost.
			if shared || strings.HasPrefix(uri, qualifier) {
				item = item.with(member, qualify(sh.server, uri))
			}
			all = append(all, item)
		}
	}
	return all
}

// owners returns the servers that list a URI or, if none does, those with a template that matches it.
func (d directory) owners(uri string) []*host.Server {
	var listing, matching []*host.Server
	for _, sh := range d {
		if sh.uris[uri] {
			listing = append(listing, sh.server)
		} else if slices.ContainsFunc(sh.patterns, func(p pattern) bool { return p.matches(uri) }) {
			matching = append(matching, sh.server)
		}
	}
	if len(listing) > 0 {
		return listing
	}
	return matching
}
