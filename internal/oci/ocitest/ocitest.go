// Package ocitest runs a real OCI registry on loopback, for tests. It needs the program docker-registry.
package ocitest

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

// User and Password open a registry from [StartPrivate].
const (
	User     = "publisher"
	Password = "s3cret-of-the-registry"
	// passwordHash is Password as bcrypt hashes it, which is the only form that the registry reads.
	passwordHash = "$2b$04$abcdefghijklmnopqrstuuTF2maMdtVv8r8joBPmdX9ZGV5oqXM36"
)

// A Registry is docker-registry behind a proxy, with which a test can watch or spoil its answers.
type Registry struct {
	// Host is the registry's address, such as "127.0.0.1:41234". It speaks plain HTTP.
	Host string

	dir      string
	proxy    *httputil.ReverseProxy
	meddling atomic.Pointer[Meddler]
}

// A Meddler answers a request in the registry's place. It may pass the request on to registry.
type Meddler func(w http.ResponseWriter, r *http.Request, registry http.Handler)

// Start starts an empty registry that anyone may read and write, and stops it when the test ends. It skips the test
// if docker-registry is not installed.
func Start(t testing.TB) *Registry {
	t.Helper()
	return start(t, "")
}

// StartPrivate is like [Start], but the registry answers only [User] with [Password].
func StartPrivate(t testing.TB) *Registry {
	t.Helper()
	users := filepath.Join(t.TempDir(), "htpasswd")
	write(t, users, User+":"+passwordHash+"\n")
	return start(t, fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", users))
}

func start(t testing.TB, moreConfig string) *Registry {
	t.Helper()
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		t.Skip("this test needs docker-registry on the PATH")
	}
	r := &Registry{dir: t.TempDir()}
	config := filepath.Join(r.dir, "config.yml")
	write(t, config, fmt.Sprintf(`version: 0.1
log: {accesslog: {disabled: true}}
http: {addr: "127.0.0.1:0", relativeurls: true, secret: test}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
`, r.dir)+moreConfig)

	r.proxy = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: run(t, program, config)})
	r.proxy.Transport = &http.Transport{DisableKeepAlives: true}
	r.proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(r)
	t.Cleanup(front.Close)
	r.Host = front.Listener.Addr().String()
	return r
}

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:[0-9]+)`)

// run starts the registry's process, and returns its address once it listens.
func run(t testing.TB, program, config string) (address string) {
	t.Helper()
	cmd := exec.Command(program, "serve", config)
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	var said string
	for lines := bufio.NewScanner(output); lines.Scan(); said += lines.Text() + "\n" {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return match[1]
		}
	}
	t.Fatalf("docker-registry did not start:\n%s", said)
	return ""
}

// ServeHTTP answers as the registry at Host does, so that a test can also serve it in another way, such as with TLS.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if meddle := r.meddling.Load(); meddle != nil && *meddle != nil {
		(*meddle)(w, request, r.proxy)
		return
	}
	r.proxy.ServeHTTP(w, request)
}

// Meddle has m answer every request from now on. With nil, the registry answers again.
func (r *Registry) Meddle(m Meddler) { r.meddling.Store(&m) }

// BlobFile returns the file in which the registry stores the blob or manifest d.
func (r *Registry) BlobFile(d manifest.Digest) string {
	return filepath.Join(r.dir, "docker", "registry", "v2", "blobs", "sha256", d.Hex()[:2], d.Hex(), "data")
}

// Login returns a folder for DOCKER_CONFIG, as docker login leaves it after [User] has given password.
func (r *Registry) Login(t testing.TB, password string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	write(t, filepath.Join(dir, "config.json"),
		fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte(User+":"+password))))
	return dir
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
