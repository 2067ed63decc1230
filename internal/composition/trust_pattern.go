package composition

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
)

const maxTrustPattern = 1024

// A place is a source, or a pattern of sources, without the parts of its spelling that a server ignores. It errs
// towards taking two sources for one, since that can only ask for a signature where none was meant.
type place struct {
	git bool // git is true for each of git's protocols, which often lead to the same repository.
	// port and folder are empty in a pattern that matches any.
	host, port, path, folder string
}

// placeOf returns the place of a fetched package.
func placeOf(r Reference) place {
	if r.Kind == OCISource {
		host, name, _ := strings.Cut(r.Repository, "/")
		return newPlace(&url.URL{Scheme: "oci", Host: host, Path: name}, "")
	}
	u, _ := url.Parse(r.Repository) // ParseFetched has made the text from a URL.
	return newPlace(u, r.Folder)
}

// defaultPorts holds the port that each scheme has if it names none.
var defaultPorts = map[string]string{"oci": "443", "https": "443", "http": "80", "ssh": "22"}

func newPlace(u *url.URL, folder string) place {
	p := place{
		git: u.Scheme != "oci", host: plainHost(u.Hostname()), port: strings.TrimLeft(u.Port(), "0"),
		path: path.Clean("/" + strings.ToLower(u.Path)), folder: strings.ToLower(strings.Trim(folder, "/")),
	}
	if p.port == defaultPorts[u.Scheme] {
		p.port = ""
	}
	if p.git {
		p.path = path.Clean(strings.TrimSuffix(p.path, ".git"))
	}
	if u.Scheme == "file" {
		p.host, p.port = "", "" // Git ignores a file's host.
	}
	return p
}

func plainHost(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	switch {
	case IsLoopback(host):
		return "localhost"
	case host == "index.docker.io", host == "registry-1.docker.io":
		return "docker.io"
	}
	return host
}

var trustScheme = regexp.MustCompile(`^(oci|git\+(https?|ssh|file))://\S+$`)

func parseTrustPattern(written string) (place, error) {
	u, err := url.Parse(strings.TrimPrefix(written, gitPrefix))
	if err != nil || !trustScheme.MatchString(written) || len(written) > maxTrustPattern {
		return place{}, errors.New(`write a pattern as a source is written, as in "oci://registry.example.com/team/*" or "git+https://example.com/team/*"`)
	}
	var folder string
	u.Path, folder, _ = strings.Cut(u.Path, "//")
	p := newPlace(u, folder)
	switch {
	case strings.ContainsAny(written, "?#") || !p.git && strings.ContainsAny(p.path, ":@"):
		return place{}, errors.New("a pattern has no tag, digest or ref, since it holds for every version; its only wildcard is *")
	case p.path == "/" && p.host == "*":
		p.path = "/*"
	case p.path == "/":
		return place{}, errors.New("a pattern needs a path; to match all that a host has, end it with /*")
	}
	return p, nil
}

// matches reports whether the pattern p matches a source.
func (p place) matches(source place) bool {
	return p.git == source.git && wildcardMatch(p.host, source.host) && wildcardMatch(p.path, source.path) &&
		(p.port == "" || p.port == source.port) && (p.folder == "" || wildcardMatch(p.folder, source.folder))
}

// wildcardMatch reports whether pattern matches all of s, where * stands for any run of characters, slashes too.
func wildcardMatch(pattern, s string) bool {
	literal, pattern, wild := strings.Cut(pattern, "*")
	s, ok := strings.CutPrefix(s, literal)
	if !wild {
		return ok && s == ""
	}
	for ok {
		literal, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(s, literal)
		}
		_, s, ok = strings.Cut(s, literal)
	}
	return false
}
