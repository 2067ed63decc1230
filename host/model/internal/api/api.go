// Package api holds what the providers share. It fits a conversation to the rules of model APIs, posts the
// request, reads the server-sent events of the answer, and turns each failure into a [model.Error].
//
// It stands in for the vendors' Go SDKs, for these reasons:
//
//   - Anthropic's SDK adds 9.8 MB to the binary, about 3 ms to every start and 77 CPU seconds to a cold build.
//     Each builtin plugin is the same binary, and would pay for the start too.
//   - go-openai is small, but its stream type drops reasoning, reasoning_details and extra_content, which must
//     be sent back with later requests, and its errors drop Retry-After.
//   - The providers also serve local models and routers, whose streams and errors differ from the vendors' in
//     ways that this package must tolerate and classify under any client.
package api

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/frockhost/frockhost/host/model"
)

const (
	// maxStream bounds the bytes of one streamed reply. Each token arrives in some 300 bytes of JSON, and the
	// longest replies have 128,000 tokens.
	maxStream    = 128 << 20
	maxErrorBody = 64 << 10
)

// client follows no redirect, which would carry the conversation to another address, along with any key in a
// header that net/http does not know to remove.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A Spec describes a vendor's HTTP API.
type Spec struct {
	// BaseURL is the vendor's own address, which requires a key. Path is appended to it, or to the base URL
	// that the user gives.
	BaseURL, Path string
	// KeyVariable is the environment variable with the key for the vendor's own address. It is read only if
	// the composition gives no key. A key is sent in the header KeyHeader, after KeyPrefix.
	KeyVariable, KeyHeader, KeyPrefix string
	Header                            map[string]string
}

// An Endpoint is a model API at one address. It is safe for concurrent use.
type Endpoint struct {
	spec Spec
	url  *url.URL
	key  string
	// headers are the user's, and mask removes the host's secrets from a text.
	headers http.Header
	mask    func(string) string
	// refused maps the SHA-256 of each body that the API has found fault with to its model.Error.
	refused sync.Map
}

// New returns the endpoint that config describes.
func New(spec Spec, config model.Config) (*Endpoint, error) {
	if config.Name == "" {
		return nil, errors.New("name is missing: give the model's name as the API knows it")
	}
	base, err := url.Parse(cmp.Or(config.BaseURL, spec.BaseURL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil {
		return nil, fmt.Errorf("baseURL must be an http or https URL with no user name, such as %s", spec.BaseURL)
	}
	e := &Endpoint{spec: spec, url: base.JoinPath(spec.Path), key: strings.TrimSpace(config.APIKey), headers: http.Header{}, mask: config.Mask}
	for name, value := range config.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %q has a line break or control character: check the secret in it", name)
		}
		e.headers.Set(name, value)
	}
	// A header of the user's may carry the credentials in place of a key.
	needsKey := e.IsVendor() && e.headers.Get(spec.KeyHeader) == "" && e.headers.Get("Authorization") == ""
	if e.key == "" && needsKey && config.Getenv != nil {
		e.key = strings.TrimSpace(config.Getenv(spec.KeyVariable))
	}
	switch {
	case e.key == "" && needsKey:
		return nil, fmt.Errorf("there is no API key: %s; for a local server, set agent.model.baseURL", e.keyRemedy())
	case strings.ContainsFunc(e.key, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, fmt.Errorf("the API key has a line break or a character that is not ASCII: %s", e.keyRemedy())
	}
	return e, nil
}

// IsVendor reports whether the endpoint is the vendor's own, and not another server of the same API. The
// vendor's host name on another port, or without TLS, does not count.
func (e *Endpoint) IsVendor() bool {
	origin := e.url.Scheme + "://" + strings.TrimSuffix(strings.ToLower(e.url.Host), ":443")
	return strings.HasPrefix(e.spec.BaseURL+"/", origin+"/")
}

func (e *Endpoint) keyRemedy() string {
	switch {
	case e.IsVendor():
		return "set " + e.spec.KeyVariable + ", or agent.model.apiKey, which overrides it"
	case e.key != "":
		return "change the secret that agent.model.apiKey names"
	default:
		return "set agent.model.apiKey, since " + e.spec.KeyVariable + " goes only to its vendor"
	}
}

// Stream posts body as JSON, and calls handle with each event of the answer until handle reports the last one
// or the stream ends. whole reports whether the stream ended with its last event. An event that holds an error
// ends the stream with that error. alive is called for each event and each comment.
//
// A body that the endpoint has refused is not sent again: it fails as it did before. The host cannot see to that,
// since a change that it makes to a request may leave no trace in the body.
func Stream[Event any](ctx context.Context, e *Endpoint, body any, alive func(), handle func(*Event) (last bool)) (whole bool, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return false, fmt.Errorf("encode the model's request: %w", err)
	}
	digest := sha256.Sum256(encoded)
	if refusal, ok := e.refused.Load(digest); ok {
		return false, new(refusal.(model.Error))
	}
	whole, err = exchange(ctx, e, encoded, alive, handle)
	if err != nil && ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Kind != model.Transient && failure.Kind != model.Permanent {
		e.refused.Store(digest, *failure)
	}
	return whole, err
}

func exchange[Event any](ctx context.Context, e *Endpoint, body []byte, alive func(), handle func(*Event) (last bool)) (whole bool, err error) {
	res, err := e.post(ctx, body)
	if err != nil {
		return false, err
	}
	defer res.Body.Close()
	defer func() { obeyRetryHeader(res, err) }()

	r := bufio.NewReader(res.Body)
	// Servers often give a stream the wrong Content-Type, so the first byte decides whether the body is one.
	if first, _ := r.Peek(1); res.StatusCode != http.StatusOK || bytes.ContainsAny(first, "{[<") {
		// If the body cannot be read, the status alone explains the failure.
		text, _ := io.ReadAll(io.LimitReader(r, maxErrorBody))
		return false, e.rejection(res, text)
	}
	for data, err := range eventData(r, maxStream) {
		if errors.Is(err, errStreamTooLarge) {
			return false, e.errorf(model.Permanent, "sent over %d MiB in one reply: set agent.model.maxTokens", maxStream>>20)
		} else if err != nil {
			return false, e.errorf(model.Transient, "dropped the stream: %v", err)
		}
		alive()
		if data == nil {
			continue
		} else if string(data) == "[DONE]" {
			return true, nil
		} else if f, ok := faultIn(data); ok {
			return false, e.classify(f, "failed while streaming")
		}
		var event Event
		if err := json.Unmarshal(data, &event); err != nil {
			return false, e.errorf(model.Transient, "dropped the stream or garbled an event: %v", err)
		}
		if handle(&event) {
			return true, nil
		}
	}
	return false, nil
}

// Dropped returns the error for a stream that ended before its reply was complete.
func (e *Endpoint) Dropped() error {
	return e.errorf(model.Transient, "dropped the stream before the reply was whole")
}

func (e *Endpoint) post(ctx context.Context, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("User-Agent", "frockhost")
	for name, value := range e.spec.Header {
		req.Header.Set(name, value)
	}
	if e.key != "" {
		req.Header.Set(e.spec.KeyHeader, e.spec.KeyPrefix+e.key)
	}
	maps.Copy(req.Header, e.headers)

	res, err := client.Do(req)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // A url.Error quotes the URL's query, which may hold a key, so only its cause is reported.
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return nil, e.errorf(model.Permanent, "cannot be reached: %v; check agent.model.baseURL", err)
	} else if err != nil {
		return nil, e.errorf(model.Transient, "cannot be reached: %v; check that it is running, and agent.model.baseURL", err)
	}
	return res, nil
}

// errorf returns an error whose message begins "the model API at HOST".
func (e *Endpoint) errorf(kind model.ErrorKind, format string, args ...any) *model.Error {
	return &model.Error{Kind: kind, Message: "the model API at " + e.url.Host + " " + fmt.Sprintf(format, args...)}
}
