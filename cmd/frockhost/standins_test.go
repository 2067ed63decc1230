//go:build unix

package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/internal/oci/ocitest"
	"github.com/frockhost/frockhost/internal/store/storetest"
)

const (
	databasePassword = "correct-horse-9"
	gitlabToken      = "glpat-7f3a9c51e2d84b60"
)

// standIns start the servers that a page of the docs takes for granted. Each gives the reader the credentials that
// they would have, and returns the server's address.
var standIns = map[string]func(*reader) string{
	"postgres": func(r *reader) string {
		r.env = append(r.env, "DB_PASSWORD="+databasePassword)
		return fmt.Sprint("localhost:", storetest.StartPostgres(r.t, databasePassword))
	},
	"gitlab": func(r *reader) string {
		r.env = append(r.env, "GITLAB_TOKEN="+gitlabToken)
		return startGitLab(r.t, r.dir).address
	},
	"tracker": func(r *reader) string {
		r.env = append(r.env, "BROWSER=browser")
		return newProtectedTracker(r.t).URL + "/mcp"
	},
	"registry": func(r *reader) string { return ocitest.Start(r.t).Host },
	"shop": func(r *reader) string {
		if _, err := os.Stat("/usr/lib/chromium/chromium"); err != nil {
			r.t.Skip("needs Debian's chromium package")
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `<!doctype html><script>document.title = "Sh" + "op"</script><button>Buy</button>`)
		}))
		r.t.Cleanup(server.Close)
		return strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	},
}

// A gitLab is an HTTPS API on loopback that wants gitlabToken. Its one project is described by the header that
// carried the token.
type gitLab struct {
	address string
	// writes counts the requests with any method but GET.
	writes atomic.Int32
}

// startGitLab starts the API, and writes its certificate to company-ca.pem in dir.
func startGitLab(t *testing.T, dir string) *gitLab {
	const project = `{"id": 7, "name": "shop", "path_with_namespace": "team/shop", "visibility": "private", "description": %q,
		"web_url": "", "ssh_url_to_repo": "", "http_url_to_repo": "", "created_at": "", "last_activity_at": "", "default_branch": "main"}`
	g := new(gitLab)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch authorization := r.Header.Get("Authorization"); {
		case authorization != "Bearer "+gitlabToken:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/api/v4/projects":
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodGet:
			w.Header().Set("X-Total", "1")
			fmt.Fprintf(w, "["+project+"]", authorization)
		default:
			g.writes.Add(1)
			fmt.Fprintf(w, project, "")
		}
	}))
	t.Cleanup(server.Close)
	writeFile(t, filepath.Join(dir, "company-ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	g.address = server.Listener.Addr().String()
	return g
}
