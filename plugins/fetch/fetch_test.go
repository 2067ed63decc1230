package fetch

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func start(t *testing.T) *sdktest.Host {
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"/text": "\ufeffdéjà", "/latin": "d\xe9j\xe0", "/png": "\x89PNG\r\n\x1a\n", "/binary": "\x00\x01",
		"/long": "a" + strings.Repeat("é", maxText/2),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
			if path == "/long" {
				w.Header().Set("Content-Type", "text/plain")
			}
			io.WriteString(w, body)
		})
	}
	mux.HandleFunc("/typed", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.FormValue("type"))
		io.WriteString(w, r.FormValue("body"))
	})
	mux.HandleFunc("/path/", func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.URL.EscapedPath()) })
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
		{path: ":port/?q=private", ending: `after host`, isError: true},
		{path: "/path/100%/a%20b\n#50%", ending: "/path/100%25/a%20b"},
		{path: "/path/a%2Fb/é {c}", ending: "/path/a%2Fb/%C3%A9%20%7Bc%7D"},
	} {
		res := h.Call("fetch_get", getInput{URL: "https://api.test" + tc.path, Offset: tc.offset})
		if res.IsError != tc.isError || !strings.HasSuffix(res.Content, tc.ending) || strings.Contains(res.Content, "private") ||
			(len(res.Attachments) == 1) != (tc.path == "/png") {
			t.Errorf("%+v: got %.200q (isError %v)", tc, res.Content, res.IsError)
		}
	}
}

func typed(contentType, body string) getInput {
	return getInput{URL: "https://api.test/typed?" + url.Values{"type": {contentType}, "body": {body}}.Encode()}
}

func TestAPageIsDecodedAsItDeclares(t *testing.T) {
	h, ascii := start(t), strings.Repeat("a", 2000)
	for _, tc := range []struct{ contentType, body, want string }{
		{"text/plain; charset=euc-kr", "\xc7\xd1", "한"},
		{"text/csv; charset=latin1", "\x93x\x94", "“x”"},
		{"text/html", `<meta charset="koi8-r">` + "\xcd\xc9\xd2", `<meta charset="koi8-r">мир`},
		{"text/html; charset=utf-8", `<meta charset="koi8-r">é`, `<meta charset="koi8-r">é`},
		{"application/json", `"<meta charset=koi8-r>é"`, `"<meta charset=koi8-r>é"`},
		{"text/plain; charset=latin1", "\xfe\xff\x00\xe9", "é"},
		{"application/rss+xml", `<?xml version="1.0" encoding="ISO-8859-2"?>` + "\xb3", `<?xml version="1.0" encoding="ISO-8859-2"?>ł`},
		{"text/html", ascii + "é", ascii + "é"},
		{"text/plain", "d\xe9j\xe0", "d\uFFFDj\uFFFD\n[some bytes are not valid in the charset that the reply declares, or in UTF-8 if it declares none]"},
	} {
		if res := h.Call("fetch_get", typed(tc.contentType, tc.body)); res.IsError || res.Content != tc.want {
			t.Errorf("%s: got %.200q, want %.200q", tc.contentType, res.Content, tc.want)
		}
	}
}

func TestAProgramGetsTheWholePageOrAnError(t *testing.T) {
	h := start(t).At(sdk.Origin{Nested: true})
	if res := h.Call("fetch_get", getInput{URL: "https://api.test/long"}); res.IsError || res.Content != "a"+strings.Repeat("é", maxText/2) {
		t.Errorf("got %d bytes (isError %v)", len(res.Content), res.IsError)
	}
	for _, in := range []getInput{{URL: "https://api.test/binary"}, typed("text/plain", "d\xe9j\xe0")} {
		if res := h.Call("fetch_get", in); !res.IsError {
			t.Errorf("%s: got %q, want an error", in.URL, res.Content)
		}
	}
}

func TestAModelReadsOnWithoutRepeatingARequest(t *testing.T) {
	h := start(t)
	first := h.Call("fetch_request", requestInput{URL: "https://api.test/echo", Method: "POST", Body: strings.Repeat("a", maxText-5) + "the rest"})
	kept := regexp.MustCompile(keptScheme + `\w+`).FindString(first.Content)
	if res := h.Call("fetch_get", getInput{URL: kept, Offset: maxText}); res.Content != "the rest" {
		t.Errorf("after the note's URL %q, got %.200q", kept, res.Content)
	}
	if res := h.Call("fetch_get", getInput{URL: keptScheme + "guess"}); !res.IsError {
		t.Errorf("a made-up URL gave %.200q", res.Content)
	}
}

func TestRequest(t *testing.T) {
	in := requestInput{URL: "https://api.test/echo", Method: "put", Headers: map[string]string{"x-a": "1"}, Body: "2"}
	const want = "HTTP 200 OK\nContent-Type: text/plain; charset=utf-8\n\nPUT 12"
	if res := start(t).Call("fetch_request", in); res.IsError || res.Content != want {
		t.Errorf("got %+v, want %q", res, want)
	}
}
