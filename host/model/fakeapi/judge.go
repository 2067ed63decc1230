package fakeapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// A judgement is the state of judging one request.
type judgement struct {
	Options
	api API

	seen   model.Request // seen is the request as the model is given it.
	images []picture
	tokens int
}

// admit decodes a request, and returns the first rule that it breaks.
func (j *judgement) admit(r *http.Request, raw []byte) (body, *Error) {
	var b body
	path, maxBytes := "", 50<<20
	switch j.api {
	case Anthropic:
		b, path, maxBytes = new(messagesBody), "/v1/messages", 32<<20
	case Chat:
		b, path = new(chatBody), "/v1/chat/completions"
	case Responses:
		b, path = new(responsesBody), "/v1/responses"
	}
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, path) {
		return nil, &Error{Status: http.StatusNotFound, Type: "not_found_error", Message: fmt.Sprintf("Invalid URL (%s %s)", r.Method, r.URL.Path)}
	}
	if len(raw) > maxBytes {
		return nil, &Error{Status: http.StatusRequestEntityTooLarge, Type: "request_too_large", Message: "Request exceeds the maximum size"}
	}
	if e := j.headers(r.Header); e != nil {
		return nil, e
	}
	if e := j.decode(raw, b); e != nil {
		return nil, e
	}
	if e := b.judge(j); e != nil {
		return nil, e
	}
	return b, j.size(len(raw))
}

func (j *judgement) headers(h http.Header) *Error {
	known := j.Key == "" || h.Get("Authorization") == "Bearer "+j.Key
	switch {
	case !known && j.api == Anthropic && h.Get("X-Api-Key") != j.Key:
		return &Error{Status: http.StatusUnauthorized, Type: "authentication_error", Message: "invalid x-api-key"}
	case !known && j.api != Anthropic:
		return &Error{Status: http.StatusUnauthorized, Code: "invalid_api_key", Message: "Incorrect API key provided."}
	case j.api == Anthropic && h.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	case !strings.HasPrefix(h.Get("Content-Type"), "application/json"):
		return invalid("Unsupported content type. This API method only accepts 'application/json' requests.")
	}
	for _, name := range j.Headers {
		if h.Get(name) == "" {
			return invalid("%s is required when authenticating with an identity-linked API key", strings.ToLower(name))
		}
	}
	return nil
}

// decode refuses unknown fields, except in the Chat API, whose servers each add fields of their own.
func (j *judgement) decode(raw []byte, b body) *Error {
	d := json.NewDecoder(bytes.NewReader(raw))
	if j.api != Chat {
		d.DisallowUnknownFields()
	}
	err := d.Decode(b)
	if err == nil {
		return nil
	}
	field, unknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	field = strings.Trim(field, `"`)
	switch {
	case !unknown:
		return invalid("The request body is not valid: %v", err)
	case j.api == Anthropic:
		return invalid("%s: Extra inputs are not permitted", field)
	}
	return invalid("Unknown parameter: '%s'.", field).at(field, "unknown_parameter")
}

// size counts the tokens of a request of n bytes, and checks them and the reply's limit against the model's.
func (j *judgement) size(n int) *Error {
	for _, p := range j.images {
		n -= p.encoded
		j.tokens += min(p.width*p.height/750, 4784)
	}
	j.tokens += n / 4
	tooLong, tooMuch := j.ContextWindow > 0 && j.tokens > j.ContextWindow, j.MaxOutput > 0 && j.seen.MaxTokens > j.MaxOutput
	switch {
	case tooMuch && j.api == Anthropic:
		return invalid("max_tokens: %d > %d, which is the maximum allowed number of output tokens for this model", j.seen.MaxTokens, j.MaxOutput)
	case tooMuch:
		return invalid("max_tokens is too large: %d. This model supports at most %d completion tokens, whereas you provided %[1]d.",
			j.seen.MaxTokens, j.MaxOutput).at("max_tokens", "invalid_value")
	case tooLong && j.api == Anthropic:
		return invalid("prompt is too long: %d tokens > %d maximum", j.tokens, j.ContextWindow)
	case tooLong:
		return invalid("Your input exceeds the context window of this model. Please adjust your input and try again.").at("input", "context_length_exceeded")
	}
	return nil
}

func (j *judgement) see(m sdk.Message) {
	j.seen.Messages = append(j.seen.Messages, model.Message{Message: m})
}

// sign returns the opaque text by which a fake knows that the given pieces are unchanged since it sent them.
func sign(pieces ...string) string { return fmt.Sprintf("%x", sha256.Sum256(marshal(pieces))) }

// signed reports whether signature is the fake's own for these pieces.
func (j *judgement) signed(signature string, pieces ...string) bool {
	return signature == sign(pieces...) || signature != "" && len(j.Verbatim) > 0
}

// word matches the names of tools and the ids of calls.
var word = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func isObject(raw []byte) bool {
	return json.Valid(raw) && bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{"))
}

// parts is content that the APIs take either as a string or as an array of parts of type P.
type parts[P any] struct {
	Text  string
	Parts []P
}

func (c *parts[P]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Text)
	}
	return json.Unmarshal(data, &c.Parts)
}
