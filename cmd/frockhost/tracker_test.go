package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// A tracker is a remote MCP server, made with the official SDK, and the authorization server beside it. As strict
// real ones do, it checks PKCE and the resource, and ends the login if a refresh token is used twice.
type tracker struct {
	*httptest.Server
	// Stateless makes the server speak revision 2026-07-28, from its next restart on.
	Stateless bool

	mu sync.Mutex
	// Issuer is the address of the authorization server. If it is empty, no login is needed.
	Issuer string
	// Intercept, if set, sees each request to the MCP server first, and reports whether it has dealt with it.
	Intercept func(w http.ResponseWriter, r *http.Request, body string) bool
	mcp       http.Handler
	server    *mcp.Server
	issues    []string
	// challenges maps each unused code to its PKCE challenge.
	challenges      map[string]string
	access, refresh string
	refreshes       int
}

func newTracker(t *testing.T, start func(http.Handler) *httptest.Server) *tracker {
	s := &tracker{challenges: map[string]string{}}
	s.Server = start(s)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	s.Restart("Opens an issue.")
	return s
}

// newProtectedTracker returns a tracker that needs a login.
func newProtectedTracker(t *testing.T) *tracker {
	s := newTracker(t, httptest.NewServer)
	s.With(func() { s.Issuer = s.URL })
	return s
}

// With runs f while no request looks at the tracker's fields.
func (s *tracker) With(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Restart makes the server forget its sessions, and gives its tool open_issue a description.
func (s *tracker) Restart(description string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker", Version: "1.0.0"}, nil)
	s.describe(server, description)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			return said("you are " + req.Extra.Header.Get("Authorization")), nil, nil
		})
	s.With(func() {
		s.server = server
		s.mcp = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: s.Stateless})
	})
}

func (s *tracker) describe(server *mcp.Server, description string) {
	type issue struct {
		Title string `json:"title"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "open_issue", Description: description},
		func(_ context.Context, _ *mcp.CallToolRequest, in issue) (res *mcp.CallToolResult, _ any, _ error) {
			s.With(func() {
				s.issues = append(s.issues, in.Title)
				res = said(fmt.Sprintf("opened issue %d: %s", len(s.issues), in.Title))
			})
			return res, nil, nil
		})
}

func said(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func (s *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	if r.URL.Path != "/mcp" {
		defer s.mu.Unlock()
		s.authorize(w, r)
		return
	}
	handler, intercept, issuer, access := s.mcp, s.Intercept, s.Issuer, s.access
	s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	switch {
	case issuer != "" && (access == "" || r.Header.Get("Authorization") != "Bearer "+access):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/about"`, s.URL))
		w.WriteHeader(http.StatusUnauthorized)
	case intercept == nil || !intercept(w, r, string(body)):
		handler.ServeHTTP(w, r)
	}
}

func (s *tracker) authorize(w http.ResponseWriter, r *http.Request) {
	type object = map[string]any
	reply := func(status int, o object) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(o)
	}
	switch r.URL.Path {
	case "/about":
		reply(http.StatusOK, object{"resource": s.URL + "/mcp", "authorization_servers": []string{s.Issuer}})
	case "/.well-known/oauth-authorization-server":
		reply(http.StatusOK, object{
			"issuer": s.Issuer, "authorization_endpoint": s.Issuer + "/agree", "token_endpoint": s.Issuer + "/tokens",
			"registration_endpoint": s.Issuer + "/clients", "code_challenge_methods_supported": []string{"S256"},
		})
	case "/clients":
		reply(http.StatusCreated, object{"client_id": "client", "token_endpoint_auth_method": "none"})
	case "/agree":
		code := rand.Text()
		s.challenges[code] = r.FormValue("code_challenge")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	case "/tokens":
		valid := s.challenges[r.FormValue("code")] == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
		delete(s.challenges, r.FormValue("code"))
		if r.FormValue("grant_type") == "refresh_token" {
			valid = s.refresh != "" && r.FormValue("refresh_token") == s.refresh
			s.refreshes++
		}
		if !valid || !slices.Equal(r.Form["resource"], []string{s.URL + "/mcp"}) || r.FormValue("client_id") != "client" {
			s.access, s.refresh = "", ""
			reply(http.StatusBadRequest, object{"error": "invalid_grant"})
			return
		}
		s.access, s.refresh = rand.Text(), rand.Text()
		reply(http.StatusOK, object{"access_token": s.access, "refresh_token": s.refresh, "token_type": "Bearer", "expires_in": 3600})
	default:
		http.NotFound(w, r)
	}
}

// browser is the program of a user who agrees to everything: it fetches its argument, and follows redirects.
func browser() {
	res, err := http.Get(os.Args[1])
	if err != nil {
		os.Exit(1)
	}
	res.Body.Close()
}
