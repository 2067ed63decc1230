// Package installtest serves an npm registry and a PyPI index on loopback, for tests that run the real npm and uv.
package installtest

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Registry is an npm registry and a PyPI index. It holds only what a test has added, and answers 404 for the rest.
type Registry struct {
	t        testing.TB
	server   *httptest.Server
	requests atomic.Int64

	mu sync.Mutex
	// releases and files are keyed by the name of a package.
	releases map[string][]*release
	files    map[string][]file
	// intercept, if set, gets each request first, and reports whether it has answered.
	intercept func(http.ResponseWriter, *http.Request) bool
}

// Start starts an empty registry, which lasts as long as the test. It skips the test unless the given programs, such as
// "npm" or "uv" and "python3", are on the PATH.
func Start(t testing.TB, programs ...string) *Registry {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not on the PATH; .ci/setup/packages.sh installs it", program)
		}
	}
	r := &Registry{t: t, releases: map[string][]*release{}, files: map[string][]file{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /npm/{path...}", r.serveNPM)
	mux.HandleFunc("GET /simple/{name}/{file...}", r.servePyPI)
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		if req.Method == http.MethodConnect || req.URL.IsAbs() {
			t.Errorf("a program tried to reach %s, which is not the test's registry", req.Host)
			http.Error(w, "this is no proxy", http.StatusForbidden)
			return
		}
		r.mu.Lock()
		intercept := r.intercept
		r.mu.Unlock()
		if intercept == nil || !intercept(w, req) {
			mux.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(r.server.Close)
	return r
}

// URL returns the address below which the npm registry is "/npm/" and the index is "/simple/".
func (r *Registry) URL() string { return r.server.URL }

// Requests returns the number of requests so far.
func (r *Registry) Requests() int { return int(r.requests.Load()) }

// Intercept has answer called for each request. If it returns false, the registry answers as usual.
func (r *Registry) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = answer
}

// Env returns the variables that make npm and uv use this registry and no other. Each call gives them new, empty
// caches, as another machine would have. The registry is also the proxy, so a request for any other host goes no further
// and fails the test, whichever of the developer's settings has caused it.
func (r *Registry) Env() []string {
	dir := r.t.TempDir()
	return []string{
		"npm_config_registry=" + r.URL() + "/npm/",
		"npm_config_cache=" + filepath.Join(dir, "npm"),
		"npm_config_userconfig=" + filepath.Join(dir, "user.npmrc"),
		"npm_config_globalconfig=" + filepath.Join(dir, "global.npmrc"),
		"npm_config_nodedir=" + dir, "NODEJS_ORG_MIRROR=" + r.URL(), // node-gyp would otherwise download the headers of Node.js.
		"npm_config_fetch_retries=0", "npm_config_audit=false", "npm_config_update_notifier=false",
		"UV_DEFAULT_INDEX=" + r.URL() + "/simple/",
		"UV_CACHE_DIR=" + filepath.Join(dir, "uv"),
		"UV_NO_CONFIG=1", "UV_HTTP_RETRIES=0", "UV_PYTHON_DOWNLOADS=never",
		"HTTP_PROXY=" + r.URL(), "HTTPS_PROXY=" + r.URL(), "ALL_PROXY=" + r.URL(), "NO_PROXY=127.0.0.1",
		"http_proxy=" + r.URL(), "https_proxy=" + r.URL(), "all_proxy=" + r.URL(), "no_proxy=127.0.0.1",
		"npm_config_proxy=" + r.URL(), "npm_config_https_proxy=" + r.URL(), "npm_config_noproxy=127.0.0.1",
	}
}

// Setenv sets the variables of [Registry.Env] in this process, for a test that is not parallel.
func (r *Registry) Setenv() {
	for _, variable := range r.Env() {
		name, value, _ := strings.Cut(variable, "=")
		r.t.Setenv(name, value)
	}
}
