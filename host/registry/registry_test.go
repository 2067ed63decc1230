package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/oci/ocitest"
	"github.com/frockhost/frockhost/manifest"
)

var _ host.Registry = (*Client)(nil)

var (
	program       = strings.Repeat("a program, ", 10_000)
	programDigest = manifest.Sum([]byte(program))
)

func push(t *testing.T, c *Client, repository, content string) error {
	return c.PushBlob(t.Context(), repository, manifest.Sum([]byte(content)), io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))))
}

// pull fails unless it downloads the whole program.
func pull(t *testing.T, c *Client, repository string) error {
	blob, err := c.Blob(t.Context(), repository, programDigest)
	if err != nil {
		return err
	}
	defer blob.Close()
	return oci.Copy(io.Discard, blob, "the program", programDigest, int64(len(program)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
	if err != nil && strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the error holds a credential: %v", err)
	}
}

// stocked returns a registry, private or not, whose repository holds the program. The user is logged in to it.
func stocked(t *testing.T, start func(testing.TB) *ocitest.Registry) (_ *ocitest.Registry, repository string) {
	r := start(t)
	t.Setenv("DOCKER_CONFIG", r.Login(t, ocitest.Password))
	must(t, push(t, New(nil), r.Host+"/team/guard", program))
	return r, r.Host + "/team/guard"
}

func TestWhatIsPushedCanBeFound(t *testing.T) {
	_, repository := stocked(t, ocitest.Start)
	c, ctx := New(nil), t.Context()
	listing, err := (&oci.Artifact{Manifest: oci.File{Digest: programDigest, Size: int64(len(program))}}).Encode(&manifest.Manifest{})
	must(t, err)
	must(t, push(t, c, repository, oci.EmptyConfig))
	must(t, c.PushManifest(ctx, repository, "1.0.0", listing))

	d, err := c.Resolve(ctx, repository, "1.0.0")
	must(t, err)
	if got, err := oci.ReadManifest(ctx, c, repository, d); string(got) != string(listing) {
		t.Errorf("the manifest is %s, %v", got, err)
	}
	if tags, err := c.Tags(ctx, repository); !slices.Equal(tags, []string{"1.0.0"}) {
		t.Errorf("the tags are %q, %v", tags, err)
	}
	if referrers, err := c.Referrers(ctx, repository, d); len(referrers) > 0 || err != nil {
		t.Errorf("the referrers are %v, %v", referrers, err)
	}
	_, err = c.Resolve(ctx, repository, "2.0.0")
	wantError(t, err, "the tag 2.0.0 was not found in "+repository, "docker login")
	if !errors.Is(err, oci.ErrNotFound) {
		t.Errorf("%v does not wrap ErrNotFound", err)
	}
}

func TestCredentialsComeFromDockersConfiguration(t *testing.T) {
	r, repository := stocked(t, ocitest.StartPrivate)
	must(t, pull(t, New(nil), repository))

	t.Setenv("DOCKER_CONFIG", r.Login(t, "s3cret-but-wrong"))
	wantError(t, pull(t, New(nil), repository), "refused the credentials", "docker login "+r.Host)

	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	wantError(t, pull(t, New(nil), repository), "Docker's configuration has none", "docker login "+r.Host)

	// The library's error for an entry without a colon quotes the entry.
	entry := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte(ocitest.Password)))
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(entry), 0o600))
	wantError(t, pull(t, New(nil), repository), "cannot be read")
}

// Most public registries send the client to a token service, which also serves those who are not logged in.
func TestATokenServiceGetsTheCredentialAndTheRegistryItsToken(t *testing.T) {
	r, repository := stocked(t, ocitest.Start)
	var public atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		if password != ocitest.Password && !public.Load() || request.FormValue("scope") != "repository:team/guard:pull" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, `{"token": "granted"}`)
	}))
	defer service.Close()
	r.Meddle(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if request.Header.Get("Authorization") == "Bearer granted" {
			registry.ServeHTTP(w, request)
			return
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="test"`, service.URL))
		w.WriteHeader(http.StatusUnauthorized)
	})
	must(t, pull(t, New(nil), repository))

	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"credsStore": "not-installed"}`), 0o600))
	wantError(t, pull(t, New(nil), repository), "its credential helper cannot be read")
	public.Store(true)
	must(t, pull(t, New(nil), repository))
}

func TestAnErrorRepeatsNoCredential(t *testing.T) {
	r, repository := stocked(t, ocitest.StartPrivate)
	r.Meddle(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		switch _, password, ok := request.BasicAuth(); {
		case !ok:
			registry.ServeHTTP(w, request)
		case request.URL.RawQuery == "":
			http.Redirect(w, request, "/storage?signature=s3cret-of-the-link", http.StatusTemporaryRedirect)
		default:
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, `{"errors": [{"code": "BAD", "message": "%s in %s"}]}`, password, request.Header.Get("Authorization"))
		}
	})
	wantError(t, pull(t, New(nil), repository), "400: bad: [credential] in Basic [credential]")
}

func TestARedirectToAnotherHostCarriesNoCredential(t *testing.T) {
	r, repository := stocked(t, ocitest.StartPrivate)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if sent := request.Header.Get("Authorization"); sent != "" {
			t.Errorf("the storage got %s", sent)
		}
		http.ServeContent(w, request, "", time.Time{}, strings.NewReader(program))
	}))
	defer storage.Close()
	r.Meddle(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if _, _, ok := request.BasicAuth(); ok {
			http.Redirect(w, request, storage.URL, http.StatusTemporaryRedirect)
			return
		}
		registry.ServeHTTP(w, request)
	})
	must(t, pull(t, New(nil), repository))
}

func TestTLSIsCheckedAndPlainHTTPStaysOnThisMachine(t *testing.T) {
	r, repository := stocked(t, ocitest.Start)
	var redirect atomic.Pointer[string]
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if to := redirect.Load(); to != nil {
			http.Redirect(w, request, *to+request.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		r.ServeHTTP(w, request)
	}))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	local := secure.Listener.Addr().String()
	wantError(t, pull(t, New(nil), local+"/team/guard"), "is not trusted", "SSL_CERT_FILE")

	// Whatever host this transport is asked for, it dials one of the test's two servers. The certificate of the one
	// with TLS is for the name example.com.
	transport := secure.Client().Transport.(*http.Transport).Clone()
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		to := r.Host
		if address == local || address == "example.com:443" {
			to = local
		}
		return new(net.Dialer).DialContext(ctx, network, to)
	}
	c := New(&Options{Transport: transport})
	must(t, pull(t, c, local+"/team/guard"))
	must(t, pull(t, c, "example.com/team/guard"))
	wantError(t, pull(t, c, "example.com:5000/team/guard"), "HTTP response to HTTPS")

	redirect.Store(new("http://" + r.Host))
	must(t, pull(t, c, local+"/team/guard"))
	wantError(t, pull(t, c, "example.com/team/guard"), "plain HTTP")
	redirect.Store(new("http://example.com"))
	wantError(t, pull(t, c, local+"/team/guard"), "it leads to example.com over plain HTTP")
	must(t, pull(t, c, repository))
}

func TestAFailedRequestIsRetriedAndACutDownloadResumed(t *testing.T) {
	r, repository := stocked(t, ocitest.Start)
	var requests atomic.Int32
	var resumedAt atomic.Value
	r.Meddle(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			ocitest.CutAfter(1000)(w, request, registry)
		default:
			resumedAt.Store(request.Header.Get("Range"))
			registry.ServeHTTP(w, request)
		}
	})
	must(t, pull(t, New(nil), repository))
	if got := resumedAt.Load().(string); !strings.HasPrefix(got, "bytes=1000-") {
		t.Errorf("it resumed with the range %q", got)
	}

	r.Meddle(ocitest.CutAfter(1000))
	wantError(t, pull(t, New(nil), repository), "unexpected EOF", "try again")
}

func TestAStalledTransferEnds(t *testing.T) {
	r, repository := stocked(t, ocitest.Start)
	for _, head := range []string{"", "a program"} {
		r.Meddle(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
			if head != "" {
				w.Header().Set("Content-Length", "1000")
				_, _ = io.WriteString(w, head)
				_ = http.NewResponseController(w).Flush()
			}
			<-request.Context().Done()
		})
		err := pull(t, New(&Options{Patience: 100 * time.Millisecond}), repository)
		wantError(t, err, "stalled for 100ms")
		if errors.Is(err, context.Canceled) {
			t.Errorf("%v would be taken for an interruption", err)
		}
	}
}

func TestATrickleCountsAsAStall(t *testing.T) {
	r, repository := stocked(t, ocitest.Start)
	r.Meddle(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
		w.Header().Set("Content-Length", "1000")
		for tick := time.Tick(20 * time.Millisecond); request.Context().Err() == nil; <-tick {
			_, _ = io.WriteString(w, " ")
			_ = http.NewResponseController(w).Flush()
		}
	})
	wantError(t, pull(t, New(&Options{Patience: 100 * time.Millisecond}), repository), "stalled for 100ms")
}
