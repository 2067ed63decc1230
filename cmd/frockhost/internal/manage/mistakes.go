package manage

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/credential"
	"github.com/frockhost/frockhost/internal/text"
)

const sourceForms = "A source is a folder, builtin:NAME, npm:NAME, pypi:NAME, oci://HOST/NAME:TAG, git+https://HOST/PATH or a server's https:// address."

var (
	scopedName = regexp.MustCompile(`^@[\w.-]+/[\w.-]+(@\S+)?$`)
	plainName  = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*((@|==)[\w.-]+)?$`)
	scpAddress = regexp.MustCompile(`^(\w+@[\w.-]+):([^:]+)$`)
	// hostAndPath matches an address that has lost its scheme.
	hostAndPath = regexp.MustCompile(`^([a-z0-9-]+\.)+[a-z]{2,}(:\d+)?/`)

	gitHosts = []string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org"}
)

// unknownSource explains a source that has no known form and names no file. A bare name is never guessed at, since
// npm and PyPI give one name to different owners.
func unknownSource(written string) error {
	scheme, rest, _ := strings.Cut(written, ":")
	shown := credential.Hide(written)
	switch m := scpAddress.FindStringSubmatch(written); {
	case scheme == "docker" || written == "docker" || strings.HasPrefix(written, "docker "):
		return usagef("frockhost confines a server itself, and runs no container image.\n" +
			"Add the server's npm:NAME or pypi:NAME. For a package that frockhost has published, write oci://HOST/NAME:TAG")
	case scheme == "npx" || written == "npx" || strings.HasPrefix(written, "npx "):
		return usagef("name the package that npx would run, and put its arguments after --: frockhost add npm:NAME -- ARG...")
	case scheme == "uvx" || scheme == "pip" || written == "uvx" || strings.HasPrefix(written, "uvx "):
		return usagef("name the package from PyPI, and put its arguments after --: frockhost add pypi:NAME -- ARG...")
	case scheme == "github":
		return usagef("%s", pageAdvice("https://github.com/"+rest))
	case shown != written:
	case scopedName.MatchString(written):
		return usagef("there is no folder %s. For the npm package, run: frockhost add %s", written, text.ShellWord("npm:"+written))
	case plainName.MatchString(written):
		return usagef("there is no folder %s. Say where it comes from: npm:%s, pypi:%s or builtin:NAME", written,
			strings.Replace(written, "==", "@", 1), strings.Replace(written, "@", "==", 1))
	case m != nil:
		return usagef("for a git repository, write: git+ssh://%s/%s", m[1], strings.TrimPrefix(m[2], "/"))
	case pageAdvice("https://"+written) != "":
		return usagef("%s", pageAdvice("https://"+written))
	case hostAndPath.MatchString(written):
		return usagef("there is no folder %s. For a remote server, write https://%[1]s, and for a published package, oci://%[1]s", written)
	}
	return usagef("there is no folder or file %s.\n%s", shown, sourceForms)
}

// pageAdvice says what to add in place of the address of a repository or of a package's web page. It returns "" for
// an address that may be a server's.
func pageAdvice(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	host, parts := strings.TrimPrefix(strings.ToLower(u.Host), "www."), strings.Split(strings.Trim(u.Path, "/"), "/")
	switch {
	case len(parts) < 2 && !strings.HasSuffix(u.Path, ".git"), parts[0] == "api":
		return ""
	case host == "npmjs.com" && parts[0] == "package":
		name := strings.Replace(strings.Join(parts[1:], "/"), "/v/", "@", 1)
		return "that is a package's web page. To add the package, run: frockhost add " + text.ShellWord("npm:"+name)
	case host == "pypi.org" && parts[0] == "project":
		return "that is a package's web page. To add the package, run: frockhost add " + text.ShellWord("pypi:"+strings.Join(parts[1:], "=="))
	case slices.Contains(gitHosts, host), strings.HasSuffix(u.Path, ".git"):
		return fmt.Sprintf("that is a git repository. If it holds a package with a frock.json, run: frockhost add %s\n"+
			"If it holds an MCP server, add the npm:NAME or pypi:NAME that its README names.", text.ShellWord(gitSourceOf(u)))
	}
	return ""
}

// treePage matches the path of a forge's page that shows a folder at some ref.
var treePage = regexp.MustCompile(`^(/[^/]+/.+?)(?:/-)?/tree/([^/]+)(/.*)?$`)

func gitSourceOf(page *url.URL) string {
	origin, path := "git+"+page.Scheme+"://"+page.Host, strings.TrimSuffix(page.Path, "/")
	switch m := treePage.FindStringSubmatch(path); {
	case m == nil:
		return origin + path
	case m[3] == "":
		return origin + m[1] + "?ref=" + m[2]
	default:
		return origin + m[1] + "/" + m[3] + "?ref=" + m[2]
	}
}
