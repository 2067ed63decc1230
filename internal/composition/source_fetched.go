package composition

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	ociScheme = "oci://"
	gitPrefix = "git+"
	// defaultTag is the tag of an OCI source that names none, as it is for Docker.
	defaultTag = "latest"
)

// The first three patterns follow the grammar of the OCI distribution specification.
var (
	ociRepository = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)+$`)
	ociTag        = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	ociDigest     = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	// gitRef is narrower than git's own rule, so that a ref can never be read as an option or an expression.
	gitRef    = regexp.MustCompile(`^\w[\w.+@/-]{0,254}$`)
	gitCommit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// ParseFetched reads the source of a package that is in a registry or a git repository. No error repeats a password
// that written may hold.
func ParseFetched(written string) (Reference, error) {
	if strings.ContainsFunc(written, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }) {
		return Reference{}, errors.New("a source's address cannot hold a space or an invisible character")
	}
	if rest, ok := strings.CutPrefix(written, ociScheme); ok {
		return parseOCI(rest)
	}
	if rest, ok := strings.CutPrefix(written, gitPrefix); ok {
		return parseGit(rest)
	}
	return Reference{}, errors.New("a source is a folder, builtin:NAME, oci://HOST/NAME:TAG or git+https://HOST/PATH; " +
		"for the URL of an MCP server, run: frockhost add URL")
}

func parseOCI(address string) (Reference, error) {
	host, name, _ := strings.Cut(address, "/")
	if strings.Contains(host, "@") {
		return Reference{}, errors.New("a source cannot hold a user or a password; log in with docker login or oras login")
	}
	name, digest, byDigest := strings.Cut(name, "@")
	name, tag, byTag := strings.Cut(name, ":")
	r := Reference{Kind: OCISource, Repository: strings.ToLower(host) + "/" + name, Ref: cmp.Or(digest, tag, defaultTag)}
	switch {
	case !ociRepository.MatchString(r.Repository):
		return Reference{}, errors.New("write a registry's package as oci://HOST/NAME:TAG, with NAME in small letters")
	case byTag && !ociTag.MatchString(tag):
		return Reference{}, fmt.Errorf("%s is not a tag: use up to 128 letters, digits, _, . and -", quote(tag))
	case byDigest && !ociDigest.MatchString(digest):
		return Reference{}, fmt.Errorf("%s is not a digest: write sha256: and 64 hexadecimal digits", quote(digest))
	}
	return r, nil
}

func parseGit(address string) (Reference, error) {
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || u.Path == "" || u.Scheme != "file" && u.Hostname() == "" || strings.HasPrefix(u.Host, "-") {
		return Reference{}, errors.New("write a git repository as git+https://HOST/PATH//FOLDER?ref=TAG, or git+ssh://git@HOST/PATH with a slash after the host")
	}
	_, hasPassword := u.User.Password()
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // A plus in a tag is no space.
	switch {
	case !slices.Contains([]string{"https", "http", "ssh", "file"}, u.Scheme):
		return Reference{}, fmt.Errorf("git+%s is not supported: use git+https, git+ssh or git+file", u.Scheme)
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return Reference{}, errors.New("plain HTTP is for this machine only: use git+https")
	case hasPassword || u.User != nil && (u.Scheme != "ssh" || strings.HasPrefix(u.User.Username(), "-")):
		return Reference{}, errors.New("a source cannot hold a token or a password; give it to git's credential helper")
	case err != nil || u.Fragment != "" || len(query) > 1 || len(query) == 1 && len(query["ref"]) != 1:
		return Reference{}, errors.New("only ?ref=TAG may follow a git repository's path")
	}

	r := Reference{Kind: GitSource, Ref: query.Get("ref")}
	if query.Has("ref") && (!gitRef.MatchString(r.Ref) || strings.Contains(r.Ref, "..")) {
		return Reference{}, fmt.Errorf("%s is not the name of a tag, a branch or a commit", quote(r.Ref))
	}
	repository, folder, _ := strings.Cut(u.Path, "//")
	repository, r.Folder = strings.TrimSuffix(repository, "/"), strings.TrimSuffix(folder, "/")
	if repository == "" || r.Folder != "" && (r.Folder == "." || !fs.ValidPath(r.Folder) || strings.ContainsFunc(r.Folder, unicode.IsControl)) {
		return Reference{}, errors.New("write the repository's path, then // and a folder inside it, with no . or .. in the way")
	}
	r.Repository = (&url.URL{Scheme: u.Scheme, User: u.User, Host: strings.ToLower(u.Host), Path: repository}).String()
	return r, nil
}

// Identity returns the [Member].Source of a fetched package, which leaves out its Ref.
func (r Reference) Identity() string {
	switch {
	case r.Kind == OCISource:
		return ociScheme + r.Repository
	case r.Folder != "":
		return gitPrefix + r.Repository + "//" + (&url.URL{Path: r.Folder}).EscapedPath()
	}
	return gitPrefix + r.Repository
}

// At returns the source that names the fetched package at ref, as a composition writes it.
func (r Reference) At(ref string) string {
	switch {
	case ref == "":
		return r.Identity()
	case r.Kind == GitSource:
		return r.Identity() + "?ref=" + ref
	case ociDigest.MatchString(ref):
		return r.Identity() + "@" + ref
	}
	return r.Identity() + ":" + ref
}

// isRevision reports whether ref names one revision by its hash.
func (r Reference) isRevision(ref string) bool {
	return r.Kind == OCISource && ociDigest.MatchString(ref) || r.Kind == GitSource && gitCommit.MatchString(ref)
}

// An Origin says which revision of a registry's or a git repository's package a [Pin] was made from.
type Origin struct {
	// Ref is the [Reference].Ref that led to the revision.
	Ref string `json:"ref,omitempty"`
	// Revision is the digest of the package's OCI manifest, or its git commit. Code is only ever fetched by it.
	Revision string `json:"revision"`
	// SignedTag is git's tag object, if a trusted key has signed it. A repository drops that when the tag is moved.
	SignedTag []byte `json:"signedTag,omitempty"`
}

// validate checks the origin of a pin with the given source. Ref and Revision end up in requests and in git's arguments.
func (o *Origin) validate(source string) error {
	r, err := ParseFetched(source)
	switch {
	case err != nil && o == nil:
		return nil
	case err != nil:
		return errors.New(`only a package from a registry or a git repository has an "origin"`)
	case o == nil:
		return errors.New(`"origin" is required`)
	case !r.isRevision(o.Revision):
		return fmt.Errorf("origin: %s is not a digest or a commit", quote(o.Revision))
	case r.isRevision(strings.ToLower(o.Ref)) && !strings.EqualFold(o.Ref, o.Revision):
		return fmt.Errorf("origin: the ref names the revision %s, and not %s", o.Ref, o.Revision)
	}
	if again, err := ParseFetched(r.At(o.Ref)); err != nil || again.Ref != o.Ref {
		return fmt.Errorf("origin: %s is not a tag or a ref", quote(o.Ref))
	}
	return nil
}

// IsLoopback reports whether host, which has no port, names this machine without the help of a resolver.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
