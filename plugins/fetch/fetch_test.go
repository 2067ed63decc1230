package fetch

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/plugins/internal/plugintest"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestManifestIsTrue(t *testing.T) { plugintest.CheckManifest(t, Manifest, newPlugin()) }

func start(t *testing.T) *sdktest.Host {
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"/text": "\ufeffdéjà", "/latin": "d\xe9j\xe0", "/png": "\x89PNG\r\n\x1a\n", "/binary": "\x00\x01",
		"/long": "a" + strings.Repeat("é", maxText/2),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
			io.WriteString(w, body)
		})
	}
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop?q=private", http.StatusFound))
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s%s%s", r.Method, r.Referer(), r.Header.Get("X-A"), body)
	})
	return sdktest.New(t, newPlugin(), &sdktest.Options{Bindings: []sdktest.Binding{sdktest.HTTP(mux)}})
}

func TestGet(t *testing.T) {
	h := start(t)
	for _, tc := range []struct {
		path    string
		offset  int
		ending  string
		isError bool
	}{
		{path: "/text", ending: "déjà"},
		{path: "/latin", ending: "déjà"},
		{path: "/moved?q=private", ending: "GET "},
		{path: "/png", ending: "[an image of 8 bytes]"},
		{path: "/binary", ending: "cannot be shown as text]"},
		{path: "/long", ending: "é\n[cut at byte 262143 of 262145; fetch_get takes an offset]"},
		{path: "/long", offset: 262143, ending: "é"},
		{path: "/text", offset: 99, ending: "[the text ends at byte 6]"},
		{path: "/text", offset: -1, ending: "0 or more", isError: true},
		{path: "/absent", ending: "HTTP 404 Not Found\n\n404 page not found\n", isError: true},
		{path: "/loop", ending: "stopped after 10 redirects", isError: true},
		{path: "/%zz?q=private", ending: `"%zz"`, isError: true},
	} {
		res := h.Call("fetch_get", getInput{URL: "https://api.test" + tc.path, Offset: tc.offset})
		if res.IsError != tc.isError || !strings.HasSuffix(res.Content, tc.ending) || strings.Contains(res.Content, "private") ||
			(len(res.Attachments) == 1) != (tc.path == "/png") {
			t.Errorf("%+v: got %.200q (isError %v)", tc, res.Content, res.IsError)
		}
	}
}

func TestRequest(t *testing.T) {
	in := requestInput{URL: "https://api.test/echo", Method: "put", Headers: map[string]string{"x-a": "1"}, Body: "2"}
	const want = "HTTP 200 OK\nContent-Type: text/plain; charset=utf-8\n\nPUT 12"
	if res := start(t).Call("fetch_request", in); res.IsError || res.Content != want {
		t.Errorf("got %+v, want %q", res, want)
	}
}
