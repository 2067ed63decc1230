package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestRemoteServers(t *testing.T) {
	for _, c := range []struct{ runtime, permissions, want string }{
		{`"kind": "mcp", "url": "https://mcp.example.com/mcp?team=a*"`, `"http"`, ""},
		{`"kind": "mcp", "url": "http://[::1]:8080"`, `"http"`, ""},
		{`"kind": "mcp", "url": "https://example.com"`, ``, `add "http" to permissions`},
		{`"kind": "mcp", "url": "https://example.com"`, `"http", "workspace:read"`, "does not run on this machine"},
		{`"kind": "go", "url": "https://example.com"`, `"http"`, `is for the kind "mcp"`},
		{`"kind": "mcp", "url": "https://example.com", "command": ["node"]`, `"http"`, "either a url or a command"},
		{`"kind": "mcp", "url": "https://me:hunter2@example.com"`, `"http"`, "cannot hold a secret"},
		{`"kind": "mcp", "url": "https://example.com/${secret:hunter2}"`, `"http"`, "cannot hold a secret"},
		{`"kind": "mcp", "url": "example.com/mcp"`, `"http"`, "must start with https://"},
		{`"kind": "mcp", "url": "file:///hunter2"`, `"http"`, "must start with https://"},
		{`"kind": "mcp", "url": "https://*.example.com"`, `"http"`, "wildcard"},
		{`"kind": "mcp", "url": "https://example.com/#hunter2"`, `"http"`, "fragment"},
	} {
		m, err := Parse(FileName, fmt.Appendf(nil, `{"schemaVersion": 2, "id": "a", "version": "1.0.0", "runtime": {%s}, "permissions": [%s]}`, c.runtime, c.permissions))
		switch {
		case c.want == "" && (err != nil || !m.Runtime.IsRemote()):
			t.Errorf("%s is not taken for a remote server: %v", c.runtime, err)
		case c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s: got %v, want %q and no part of the URL", c.runtime, err, c.want)
		}
	}
}
