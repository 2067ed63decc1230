package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestListIssues(t *testing.T) {
	api := http.NewServeMux()
	api.HandleFunc("GET api.github.com/repos/acme/site/issues", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `[{"number": 7, "title": %q, "html_url": "u", "body": "long"}]`, r.FormValue("state"))
	})
	h := sdktest.New(t, newPlugin(), &sdktest.Options{Bindings: []sdktest.Binding{sdktest.HTTP(api)}})
	for in, want := range map[input]string{
		{Repo: "acme/site"}:                  `{"issues":[{"number":7,"title":"open","html_url":"u"}]}`,
		{Repo: "acme/site", State: "closed"}: `{"issues":[{"number":7,"title":"closed","html_url":"u"}]}`,
		{Repo: "acme/gone"}:                  "GitHub answered 404 Not Found for acme/gone",
		{Repo: "acme/.."}:                    `repo must be OWNER/NAME, not "acme/.."`,
	} {
		if res := h.Call("list_issues", in); res.Content != want {
			t.Errorf("%+v: got %s, want %s", in, res.Content, want)
		}
	}
}
