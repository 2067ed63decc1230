package mcpserver

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/sdk"
)

// A location is a resource as its server knows it.
type location struct {
	server *host.Server
	uri    string
	// qualified says that the client named the resource in the qualified form, and so expects that form back.
	qualified bool
}

// survey asks every server for its resources and templates. A server that fails, or that policy keeps from the
// client, counts as having none.
func (x *exchange) survey(ctx context.Context) directory {
	listed := x.refresh()
	d := make(directory, len(listed.libraries))
	var asking sync.WaitGroup
	for i, s := range listed.libraries {
		asking.Go(func() {
			members, err := x.lookUp(ctx, s.ResourceTool, query{})
			if err != nil {
				x.log.Debug("a server's resources are left out of a list", "package", s.Package, "error", err)
			}
			d[i] = newShelf(s, members)
		})
	}
	asking.Wait()
	if len(d) > 1 {
		x.known.Store(&surveyed{listed, d})
	}
	return d
}

// surveyed is a client's latest directory, and the catalog whose servers it was made from.
type surveyed struct {
	catalog   *catalog
	directory directory
}

func (x *exchange) listResources(ctx context.Context) (mcp.Result, error) {
	return x.cacheable(object{"resources": encode(x.survey(ctx).resources())}), nil
}

func (x *exchange) listTemplates(ctx context.Context) (mcp.Result, error) {
	return x.cacheable(object{"resourceTemplates": encode(x.survey(ctx).templates())}), nil
}

// locate finds the server of the URI that a client has named. It never tries servers in turn, since that would tell
// each of them what the client reads from the others, and let any of them answer in another's place.
func (x *exchange) locate(ctx context.Context, uri string) (location, error) {
	listed := x.catalog.Load()
	notFound := invalidParams("no server has the resource %.200q", uri)
	notFound.Data = encode(object{"uri": encode(uri)})
	if rest, ok := strings.CutPrefix(uri, qualifier); ok {
		id, own, _ := strings.Cut(rest, "/")
		if s := listed.library(id); s != nil && own != "" {
			return location{s, own, true}, nil
		}
		return location{}, notFound
	}
	owners := listed.libraries
	if len(owners) > 1 {
		owners = x.owners(ctx, listed, uri)
	}
	switch {
	case len(owners) == 0 || uri == "":
		return location{}, notFound
	case len(owners) > 1:
		var choices []string
		for _, s := range owners {
			choices = append(choices, qualify(s, uri))
		}
		return location{}, invalidParams("several servers have this resource, so name one of: %s", strings.Join(choices, ", "))
	}
	return location{owners[0], uri, false}, nil
}

// owners returns the servers that may have a resource. If their lists do not single one out, the server whose tool
// last gave the client a link to the resource is taken.
func (x *exchange) owners(ctx context.Context, listed *catalog, uri string) (owners []*host.Server) {
	if known := x.known.Load(); known != nil && known.catalog == listed {
		owners = known.directory.owners(uri)
	}
	if len(owners) == 0 {
		owners = x.survey(ctx).owners(uri)
	}
	linker := listed.library(x.links.source(uri))
	if linker != nil && (len(owners) == 0 || slices.ContainsFunc(owners, func(s *host.Server) bool { return s.Package == linker.Package })) {
		return []*host.Server{linker}
	}
	return owners
}

func (x *exchange) readResource(ctx context.Context) (mcp.Result, error) {
	at, err := x.locate(ctx, x.name)
	if err != nil {
		return nil, err
	}
	res := x.consult(ctx, at.server.ResourceTool, query{URI: at.uri})
	members, err := originalOrFailure(res)
	switch {
	case err != nil:
		return nil, err
	case members == nil:
		members = object{"contents": encode(contentsOf(x.name, res))}
	case at.qualified:
		contents := []object{}
		for _, item := range members.objects("contents") {
			contents = append(contents, item.with("uri", qualify(at.server, item.text("uri"))))
		}
		members["contents"] = encode(contents)
	}
	return x.cacheable(members), nil
}

// contentsOf returns what hooks have left of a resource, in the form of a resource's contents.
func contentsOf(uri string, res *sdk.Result) (contents []object) {
	item := object{"uri": encode(uri)}
	if res.Content != "" || len(res.Attachments) == 0 {
		contents = append(contents, item.with("text", res.Content))
	}
	for _, a := range res.Attachments {
		if typed := item.with("mimeType", a.MediaType); a.IsText() || len(a.Data) == 0 {
			contents = append(contents, typed.with("text", string(a.Data)))
		} else {
			contents = append(contents, typed.with("blob", a.Data))
		}
	}
	return contents
}

const (
	maxLinks    = 1024
	maxLinkSize = 2048
)

// links remembers which package's tool gave a client each of the latest links to resources, since a server need not
// list the resources that it links to. It is safe for concurrent use.
type links struct {
	mu     sync.Mutex
	latest []link
}

type link struct{ uri, from string }

// note records the links among the blocks of a tool's result.
func (l *links) note(from string, blocks []object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, block := range blocks {
		if uri := block.text("uri"); block.text("type") == "resource_link" && len(uri) <= maxLinkSize {
			l.latest = append(l.latest[max(0, len(l.latest)+1-maxLinks):], link{uri, from})
		}
	}
}

// source returns the id of the package that last linked to a URI, or "".
func (l *links) source(uri string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, link := range slices.Backward(l.latest) {
		if link.uri == uri {
			return link.from
		}
	}
	return ""
}
