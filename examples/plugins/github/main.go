// Github is an API client that never holds its token. The composition has the host add it:
//
//	grants:
//	  http:
//	    - host: api.github.com
//	      headers: {Authorization: "Bearer ${secret:github}"}
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

func newPlugin() *sdk.Plugin {
	p := sdk.New("github", "1.0.0")
	sdk.AddTool(p, sdk.Tool{
		Name:        "list_issues",
		Description: "List the 30 newest issues and pull requests of a GitHub repository.",
		ReadOnly:    true,
	}, listIssues)
	return p
}

type (
	config struct {
		API string `json:"api"`
	}
	input struct {
		Repo  string `json:"repo" jsonschema:"The repository, as OWNER/NAME."`
		State string `json:"state,omitempty" jsonschema:"One of open, closed and all. The default is open."`
	}
	output struct {
		Issues []issue `json:"issues"`
	}
	issue struct {
		Number int    `json:"number"`
		Title  string `json:"title"`
		URL    string `json:"html_url"`
	}
)

// repoName accepts only OWNER/NAME, so that an argument such as "../user" cannot send the token to another endpoint.
var repoName = regexp.MustCompile(`^[\w-]+/\.*[\w-][\w.-]*$`)

func listIssues(ctx context.Context, in input) (out output, err error) {
	if !repoName.MatchString(in.Repo) {
		return out, fmt.Errorf("repo must be OWNER/NAME, not %q", in.Repo)
	}
	c, err := sdk.Config[config](ctx)
	if err != nil {
		return out, err
	}
	api := strings.TrimSuffix(cmp.Or(c.API, "https://api.github.com"), "/")
	query := url.Values{"state": {cmp.Or(in.State, "open")}}
	res, err := sdk.HTTPClient(ctx).Get(api + "/repos/" + in.Repo + "/issues?" + query.Encode())
	if err != nil {
		return out, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return out, fmt.Errorf("GitHub answered %s for %s", res.Status, in.Repo)
	}
	err = json.NewDecoder(res.Body).Decode(&out.Issues)
	return out, err
}
