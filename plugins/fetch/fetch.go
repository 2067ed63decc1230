// Package fetch is builtin:fetch: tools that make HTTP requests to the hosts that it is granted.
package fetch

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// Manifest is the package's frock.json.
//
//go:embed frock.json
var Manifest []byte

// Main is the package's main function.
func Main() { newPlugin().Serve() }

func newPlugin() *sdk.Plugin {
	p, f := sdk.New("fetch", "1.0.0"), new(fetcher)
	sdk.AddTool(p, sdk.Tool{
		Name:        "fetch_get",
		Description: "Get a URL and return its body, following redirects. Only granted hosts can be reached.",
		ReadOnly:    true,
	}, f.get)
	sdk.AddTool(p, sdk.Tool{
		Name:        "fetch_request",
		Description: "Make an HTTP request and return the status, headers and body. Only granted hosts and methods can be used.",
	}, f.request)
	return p
}

type (
	getInput struct {
		URL    string `json:"url" jsonschema:"An http or https URL."`
		Offset int    `json:"offset,omitempty" jsonschema:"The byte to start at, to go on with a text that was cut."`
	}
	requestInput struct {
		URL     string            `json:"url" jsonschema:"An http or https URL."`
		Method  string            `json:"method,omitempty" jsonschema:"Such as POST. The default is GET."`
		Headers map[string]string `json:"headers,omitempty" jsonschema:"Headers to send. The host adds any credentials."`
		Body    string            `json:"body,omitempty" jsonschema:"The body to send."`
	}
)

// A fetcher implements the package's two tools, which share the long replies that are kept for paging.
type fetcher struct{ kept keptReplies }

const byOffset = "an offset"

func (f *fetcher) get(ctx context.Context, in getInput) (sdk.Result, error) {
	nested := sdk.OriginOf(ctx).Nested
	if in.Offset < 0 {
		return sdk.Result{}, errors.New("offset must be 0 or more")
	}
	if strings.HasPrefix(in.URL, keptScheme) && !nested {
		b, err := f.kept.find(in.URL)
		return b.page(in.Offset, byOffset), err
	}
	res, b, err := do(ctx, requestInput{URL: in.URL})
	if err != nil {
		return sdk.Result{}, err
	}
	result := b.page(in.Offset, byOffset)
	if nested {
		b.text = b.text[runeStart(b.text, in.Offset):]
		result = b.whole()
	}
	if res.StatusCode >= http.StatusMultipleChoices {
		// A calling script or plugin gets an error even for a redirect's status, or it would mistake the added
		// status line for content.
		result.IsError = nested || res.StatusCode >= http.StatusBadRequest
		result.Content = "HTTP " + res.Status + "\n\n" + result.Content
	}
	return result, nil
}

func (f *fetcher) request(ctx context.Context, in requestInput) (sdk.Result, error) {
	res, b, err := do(ctx, in)
	if err != nil {
		return sdk.Result{}, err
	}
	var result sdk.Result
	switch {
	case sdk.OriginOf(ctx).Nested:
		result = b.whole()
	case len(b.text) > maxText:
		result = b.page(0, fmt.Sprintf("the url %q and %s", f.kept.keep(b), byOffset))
	default:
		result = b.page(0, byOffset)
	}
	var head strings.Builder
	_ = res.Header.Write(&head) // Writing to a strings.Builder cannot fail.
	result.IsError = result.IsError || res.StatusCode >= http.StatusBadRequest
	result.Content = "HTTP " + res.Status + "\n" + strings.ReplaceAll(head.String(), "\r\n", "\n") + "\n" + result.Content
	return result, nil
}

func do(ctx context.Context, in requestInput) (*http.Response, body, error) {
	method := strings.ToUpper(cmp.Or(in.Method, http.MethodGet))
	target, err := text.ParseURL(in.URL)
	if err != nil {
		return nil, body{}, fmt.Errorf("the URL is not valid: %w", withoutURL(err))
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(in.Body))
	if err != nil {
		return nil, body{}, fmt.Errorf("the request is not valid: %w", withoutURL(err))
	}
	req.Header.Set("User-Agent", "frockhost-fetch")
	for name, value := range in.Headers {
		req.Header.Set(name, value)
	}
	client := sdk.HTTPClient(ctx)
	client.CheckRedirect = checkRedirect
	res, err := client.Do(req)
	if err != nil {
		return nil, body{}, withoutURL(err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	return res, bodyOf(data, res.Header.Get("Content-Type")), err
}

const maxRedirects = 10

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	next.Header.Del("Referer") // A Referer would show one host the query string that was meant for another.
	return nil
}

// withoutURL drops the URL that Go puts in an error, since errors are logged and a query string may hold a token.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if err != nil && strings.HasPrefix(err.Error(), "failed to parse Location header") { // This error of net/http quotes the redirect's URL.
		return errors.New("the server redirected to a malformed URL")
	}
	return err
}
