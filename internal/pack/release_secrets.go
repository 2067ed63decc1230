package pack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// KnownSecrets recognises the values of the secrets that a host knows.
type KnownSecrets interface {
	Holds(data []byte) bool
}

var (
	// credentialFile matches the folded paths at which tools keep logins and keys.
	credentialFile = regexp.MustCompile(`(^|/)(\.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)|` +
		`\.?(credentials?|tokens?|secrets?)\.(json|ya?ml|toml)|client_secret[^/]*\.json|[^/]*\.(p12|pfx|jks)|` +
		`\.(ssh|aws|docker|kube|gnupg|frockhost)/.*)$`)
	// privateKey wants a body after the heading, since code that reads keys holds the heading too.
	privateKey = regexp.MustCompile(`PRIVATE KEY-----(\s|\\[rn])+([A-Za-z0-9+/]{40}|Proc-Type)`)
	// issuedToken matches the tokens of some services that give theirs a fixed form.
	issuedToken = regexp.MustCompile(`\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60}|glpat-[\w-]{20}|xox[abp]-[0-9]{8}[\w-]{16}|` +
		`sk-(ant|proj)-[\w-]{40}|[sr]k_live_\w{20}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40})`)
	// dependencyList matches the files in which package managers record where they downloaded from.
	dependencyList = regexp.MustCompile(`^(package(-lock)?\.json|npm-shrinkwrap\.json|.*\.lock|pnpm-lock\.yaml|pyproject\.toml|requirements.*\.txt)$`)
	urlPassword    = regexp.MustCompile(`https?://[^/\s:@"]*:[^/\s@"$]+@`)
)

// Screen fails if a release seems to hold a credential, because nothing that was pushed can be taken back. allowed
// names the files that the publisher has looked at, as the error names them.
//
// Every file is searched for the known secrets. Guesses by name and by form are made only about the publisher's own
// text, since libraries ship keys for their tests.
func (p *Packer) Screen(r *Release, known KnownSecrets, allowed []string) error {
	j := &job{Packer: p, member: composition.Member{Source: r.Source}, id: r.Manifest.ID}
	s := &screening{known: known, reader: bufio.NewReaderSize(nil, screenWindow)}
	for _, name := range allowed {
		s.allowed = append(s.allowed, path.Clean(name))
	}
	s.checkRuntime(r.Manifest.Runtime)
	for name, file := range r.Files.Named(r.Manifest) {
		if err := j.screenFile(s, r, name, file); err != nil {
			return j.asProblem(err)
		}
	}
	if len(s.findings) == 0 {
		return nil
	}
	slices.Sort(s.findings) // A server's own files are in the folder of each platform.
	return j.asProblem(problem("it seems to hold credentials, so nothing was pushed", append(abridge(slices.Compact(s.findings)),
		"Take them out; a package gets its secrets from the composition that lists it. For a file that is safe to publish, add: --allow-file NAME")...))
}

func (j *job) screenFile(s *screening, r *Release, name string, file oci.File) error {
	stored, err := j.Blobs.Open(file.Digest)
	if err != nil {
		return err
	}
	defer stored.Close()
	if file == r.Files.Manifest || r.Manifest.Runtime.Kind != manifest.RuntimeMCP {
		return s.check(name, stored, file == r.Files.Manifest || r.Manifest.Runtime.Kind == manifest.RuntimeJS)
	}
	return tree.Walk(stored, func(name string, content io.Reader) error {
		isOwn := !slices.ContainsFunc(strings.Split(name, "/"), func(folder string) bool { return folder == "node_modules" || folder == "site-packages" })
		if folded := protect.Fold(name); isOwn && (protect.IsDotEnv(folded) || credentialFile.MatchString(folded)) {
			s.note(name, "has the name of a file of credentials")
			return nil
		}
		return s.check(name, content, isOwn)
	})
}

// A file is read in windows that overlap by more than the length of any credential.
const screenWindow, screenOverlap = 1 << 20, 64 << 10

// A screening collects what [Packer.Screen] finds.
type screening struct {
	known    KnownSecrets
	allowed  []string
	reader   *bufio.Reader
	findings []string
}

func (s *screening) note(name, finding string) {
	if finding != "" && !slices.Contains(s.allowed, name) {
		s.findings = append(s.findings, fmt.Sprintf("%q %s", name, finding))
	}
}

func (s *screening) checkRuntime(rt manifest.Runtime) {
	// The paths in a command are left out, because bundlers put hashes in the names of files.
	arguments := slices.DeleteFunc(slices.Clone(rt.Command), tree.IsScript)
	if len(credential.InURL(rt.URL)) > 0 || len(slices.Concat(credential.InArgs(arguments)...)) > 0 {
		s.note(manifest.FileName, "has what looks like a token or a password in its runtime")
	}
}

// check searches one file for the known secrets, and with guess for what only looks like a credential.
func (s *screening) check(name string, content io.Reader, guess bool) error {
	s.reader.Reset(content)
	for {
		window, err := s.reader.Peek(screenWindow)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var finding string
		if s.known.Holds(window) {
			finding = "holds the value of a secret of the composition, or of a model's key"
		} else if guess {
			finding = guessAbout(name, window)
		}
		if finding != "" || err != nil {
			s.note(name, finding)
			return nil
		}
		_, _ = s.reader.Discard(screenWindow - screenOverlap) // Peek has shown that the bytes are there.
	}
}

func guessAbout(name string, text []byte) string {
	// A manual's example of a token repeats one character, as in ghp_xxxx.
	isReal := func(token []byte) bool { return !bytes.HasSuffix(token, bytes.Repeat(token[len(token)-1:], 6)) }
	switch {
	case privateKey.Match(text):
		return "holds a private key"
	case slices.ContainsFunc(issuedToken.FindAll(text, -1), isReal):
		return "holds what looks like a token"
	case dependencyList.MatchString(path.Base(name)) && urlPassword.Match(text):
		return "holds an address with a password"
	}
	return ""
}
