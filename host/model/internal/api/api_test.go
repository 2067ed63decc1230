package api

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host/model"
)

const key = "sk-0123456789"

var testSpec = Spec{BaseURL: "https://api.example.com/v1", Path: "chat", KeyVariable: "THE_KEY", KeyHeader: "X-Key"}

func stream(ctx context.Context, t *testing.T, url string, alive func()) error {
	t.Helper()
	e, err := New(testSpec, model.Config{Name: "m", BaseURL: url, APIKey: key})
	if err != nil {
		t.Fatal(err)
	}
	_, err = Stream(ctx, e, struct{}{}, alive, func(*struct{}) bool { return false })
	return err
}

func serve(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func expect(t *testing.T, url string, kind model.ErrorKind, says string) (retryAfter time.Duration) {
	t.Helper()
	err := stream(t.Context(), t, url, func() {})
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Kind != kind || !strings.Contains(failure.Message, says) || strings.Contains(failure.Message, key) {
		t.Fatalf("got %#v, want %s saying %q", err, kind, says)
	}
	return failure.RetryAfter
}

func TestNew(t *testing.T) {
	for _, tc := range []struct{ base, given, env, url, key, says string }{
		{env: "e\n", url: "https://api.example.com/v1/chat", key: "e"},
		{given: "g", env: "e", url: "https://api.example.com/v1/chat", key: "g"},
		{base: "http://127.0.0.1:1/v1/?v=2", url: "http://127.0.0.1:1/v1/chat?v=2"},
		{base: "https://API.example.com:443/v2", env: "e", url: "https://API.example.com:443/v2/chat", key: "e"},
		{base: "http://127.0.0.1:1", env: "e", url: "http://127.0.0.1:1/chat"},
		{base: "http://127.0.0.1:1", given: "g", env: "e", url: "http://127.0.0.1:1/chat", key: "g"},
		{base: "http://api.example.com/v1", env: "e", url: "http://api.example.com/v1/chat"},
		{base: "http://api.example.com:443/v1", env: "e", url: "http://api.example.com:443/v1/chat"},
		{base: "https://api.example.com:8443/v1", env: "e", url: "https://api.example.com:8443/v1/chat"},
		{base: "https://api.example.com.test/v1", env: "e", url: "https://api.example.com.test/v1/chat"},
		{base: "https://api.example/v1", env: "e", url: "https://api.example/v1/chat"},
		{says: "set THE_KEY"},
		{base: "https://api.example.com/v1/", says: "set THE_KEY"},
		{given: "a\nb", says: "line break"},
		{base: "localhost:11434", says: "http or https"},
	} {
		e, err := New(testSpec, model.Config{Name: "m", BaseURL: tc.base, APIKey: tc.given, Getenv: func(string) string { return tc.env }})
		if err != nil && (tc.says == "" || !strings.Contains(err.Error(), tc.says)) || err == nil && (e.url.String() != tc.url || e.key != tc.key) {
			t.Errorf("%+v: got %+v, %v", tc, e, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		kind   model.ErrorKind
		says   string
	}{
		{429, `{"error":{"message":"Slow down: maximum context length per minute"}}`, model.Transient, "429 Too Many Requests: Slow down"},
		{500, "oh\x1b[2J\nno", model.Transient, "oh [2J no"},
		{502, "<html>", model.Transient, "502 Bad Gateway"},
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, model.Transient, "529: Overloaded"},
		{200, `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, model.Transient, "while streaming: Overloaded"},
		{200, `data: {"error":{"code":502,"message":"Upstream"},"choices":[]}`, model.Transient, "Upstream"},
		{200, `data: {"error":{"type":"invalid_request_error","message":"No"}}`, model.Rejected, "No"},
		{200, `data: {"choi`, model.Transient, "dropped"},
		{200, `{"error":{"code":429,"message":"Later"}}`, model.Transient, "Later"},
		{200, `<!doctype html>`, model.Permanent, "agent.model.baseURL"},
		{401, `{"error":{"message":"Incorrect key ` + key + `."}}`, model.Permanent, "change the secret that agent.model.apiKey names"},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, model.Permanent, "change the secret that agent.model.apiKey names"},
		{429, `{"error":{"message":"Over","code":"insufficient_quota"}}`, model.Permanent, "add credit"},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, model.Permanent, "add credit"},
		{402, ``, model.Permanent, "add credit"},
		{404, `{"error":"model 'x' not found"}`, model.Permanent, "not found; check agent.model.name"},
		{400, `{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}`, model.TooLong, "9 tokens"},
		{400, `{"error":{"message":"Too much","code":"context_length_exceeded"}}`, model.TooLong, ""},
		{400, `{"object":"error","message":"This model's maximum context length is 8","code":400}`, model.TooLong, ""},
		{500, `{"error":{"code":500,"type":"exceed_context_size_error"}}`, model.TooLong, ""},
		{400, `{"error":"the input length exceeds the context length"}`, model.TooLong, ""},
		{400, `{"error":{"message":"Please reduce the length of the messages"}}`, model.TooLong, ""},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"Input is too long"}}}`, model.TooLong, ""},
		{429, `{"error":{"message":"Request too large for m on tokens per min"}}`, model.TooLong, ""},
		{413, ``, model.TooLong, ""},
		{400, `{"error":{"message":"messages.1.content.0: Invalid signature in thinking block"}}`, model.BadReplay, ""},
		{400, `{"error":{"message":"property 'reasoning_content' is unsupported"}}`, model.BadReplay, ""},
	} {
		t.Run(tc.body, func(t *testing.T) {
			expect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(tc.status)
				io.WriteString(w, tc.body)
			}), tc.kind, tc.says)
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": time.Second / 2, "-1": 0, "NaN": 0, "soon": 0, "1e30": 1e9 * time.Second,
		"Mon, 02 Jan 2006 15:05:05 GMT": time.Minute, "Mon, 02 Jan 2006 15:00:00 GMT": 0,
	} {
		got := expect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 02 Jan 2006 15:04:05 GMT")
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		}), model.Transient, "429")
		if got != want {
			t.Errorf("%s: got %v, want %v", value, got, want)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	keys := make(chan string, 2)
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("X-Key") })
	expect(t, serve(t, http.RedirectHandler(target, http.StatusTemporaryRedirect).ServeHTTP), model.Permanent, "redirects")
	if err := stream(t.Context(), t, target, func() {}); err != nil || len(keys) != 1 || <-keys != key {
		t.Errorf("the target should have the key once, from the request made to it: %v", err)
	}
}

func TestBrokenConnections(t *testing.T) {
	expect(t, serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })+"?key="+key, model.Transient, "cannot be reached")
	expect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		io.WriteString(w, "data: {}\n\n")
	}), model.Transient, "dropped")

	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	expect(t, untrusted.URL, model.Permanent, "certificate")
}

func TestContextEndsAStalledStream(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, ": hello\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	stalled := errors.New("stalled")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	if err := stream(ctx, t, url, func() { cancel(stalled) }); !errors.Is(err, stalled) {
		t.Errorf("got %v", err)
	}
}
