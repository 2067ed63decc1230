package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/frockhost/frockhost/host/model"
)

// A fault is an error as a model server reported it.
type fault struct {
	status  int    // status is the HTTP status, or zero if it is unknown.
	code    string // code is the error's type and code, joined by a space.
	message string
}

// CallRefused is the code with which Groq refuses a call that the model wrote. In an error's message, it is followed
// by the reason and by what the model wrote.
const CallRefused = "tool_use_failed"

// EffortDropped ends the message of a refusal whose mend leaves the effort out, since that overrides a user's setting.
const EffortDropped = "; warning: agent.model.effort is left out, so the model's default applies"

// faultIn finds the error in a JSON body or event, and reports whether there is one. Servers differ in where
// they put it.
func faultIn(data []byte) (fault, bool) {
	if !bytes.Contains(data, []byte(`"error"`)) {
		return fault{}, false
	}
	type detail struct {
		Type, Message string
		Param         string          // Param is the part of the request that is at fault.
		Code          json.RawMessage // Servers give the code as a word or as an HTTP status.
		Metadata      struct{ Raw string }
		Generation    string `json:"failed_generation"`
	}
	var body struct {
		detail
		Object   string
		Error    json.RawMessage
		Response struct{ Error json.RawMessage } // The Responses API ends a stream with the response that failed.
	}
	// Unmarshal's errors are ignored: it skips a field of an unexpected type and still reads the others.
	_ = json.Unmarshal(bytes.Trim(data, "[] \r\n"), &body)
	d := body.detail
	switch {
	case bytes.HasPrefix(body.Error, []byte("{")):
		_ = json.Unmarshal(body.Error, &d)
	case len(body.Error) > len(`""`) && body.Error[0] == '"':
		_ = json.Unmarshal(body.Error, &d.Message)
	case bytes.HasPrefix(body.Response.Error, []byte("{")):
		_ = json.Unmarshal(body.Response.Error, &d)
	case body.Object != "error" && body.Type != "error":
		return fault{}, false
	}
	code := strings.Trim(string(d.Code), `"`)
	f := fault{code: d.Type + " " + code, message: strings.TrimSpace(cmp.Or(d.Message, d.Type) + " " + d.Metadata.Raw)}
	if strings.Contains(d.Param, "[") && !strings.Contains(f.message, d.Param) {
		// The place comes first, so that it survives when a long message is cut.
		f.message = d.Param + ": " + f.message
	}
	if n, err := strconv.Atoi(code); err == nil && n >= 400 && n < 600 {
		f.status = n
	} else if refusalCode.MatchString(code) {
		f.status = http.StatusBadRequest
	}
	if code == CallRefused {
		f.message = code + ": " + f.message + " " + d.Generation
	}
	return f, true
}

// refusalCode matches the codes with which the Responses API, in a stream that has no status to go by, blames the
// request.
var refusalCode = regexp.MustCompile(`^(invalid|unsupported)_|image|policy|_mismatch$`)

// rejection returns the error for an HTTP response that is not a stream of events.
func (e *Endpoint) rejection(res *http.Response, body []byte) *model.Error {
	f, found := faultIn(body)
	if !found && !bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
		f.message = string(body)
	}
	switch {
	case res.StatusCode >= 400:
		f.status = res.StatusCode
	case res.StatusCode >= 300:
		return e.errorf(model.Permanent, "answered %d, and redirects are not followed: set agent.model.baseURL to the final address", res.StatusCode)
	case !found:
		return e.errorf(model.Permanent, "did not answer with a stream of events: check agent.model.baseURL, to which /%s is added", e.spec.Path)
	}
	failure := e.classify(f, strings.TrimSpace(fmt.Sprintf("answered %d %s", res.StatusCode, http.StatusText(res.StatusCode))))
	failure.RetryAfter = retryAfter(res.Header, time.Now())
	return failure
}

// Model servers share no error codes, so a failure is recognized by these phrases in its lower-cased text.
var (
	spentWords   = []string{"insufficient_quota", "billing_error", "credit balance is too low", "insufficient credits", "api usage limits"}
	keyWords     = []string{"authentication_error", "invalid_api_key", "api key not valid", "valid api key"}
	tooLongWords = []string{
		// These are Anthropic's phrases for a request that is too long.
		"prompt is too long", "input is too long", "exceed context limit", "request_too_large",
		// OpenAI, vLLM and OpenRouter use these phrases for a request that is too long.
		"context_length_exceeded", "maximum context length", "exceeds the context window",
		// llama.cpp uses these phrases for a request that is too long.
		"exceed_context_size", "exceeds the available context size", "context size has been exceeded",
		// Ollama and vLLM use these phrases for a request that is too long.
		"exceeds the context length", "prompt too long", "maximum model length",
		// Groq and Gemini use these phrases for a request that is too long.
		"reduce the length of the messages", "exceeds the maximum number of tokens",
	}
	replayWords  = []string{"thinking", "reasoning", "thought_signature", "thought signature"}
	invalidWords = []string{"invalid_request_error", "permission_error", "not_found_error"}
)

func (e *Endpoint) classify(f fault, what string) *model.Error {
	if message := e.quotable(f.message); message != "" {
		what += ": " + message
	}
	text := strings.ToLower(f.code + " " + f.message)
	says := func(words []string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(text, w) })
	}
	if f.status == 0 && says(invalidWords) {
		f.status = http.StatusBadRequest
	}
	switch {
	case f.status == http.StatusPaymentRequired, says(spentWords):
		return e.errorf(model.Permanent, "%s; the account's quota is spent: add credit, or for another key %s", what, e.keyRemedy())
	case f.status == http.StatusUnauthorized, f.status == http.StatusForbidden, says(keyWords):
		return e.errorf(model.Permanent, "%s; it needs a key that may use this model: %s", what, e.keyRemedy())
	case f.status == http.StatusTooManyRequests && strings.Contains(text, "request too large"):
		// This one request exceeds the account's rate limit of tokens per minute, so waiting would not help.
		return e.errorf(model.TooLong, "%s", what)
	case f.status == http.StatusTooManyRequests:
		return e.errorf(model.Transient, "%s", what)
	case f.status == http.StatusRequestEntityTooLarge, says(tooLongWords):
		return e.errorf(model.TooLong, "%s", what)
	case f.status == 0, f.status == http.StatusRequestTimeout, f.status == http.StatusConflict, f.status >= 500:
		return e.errorf(model.Transient, "%s", what)
	case f.status == http.StatusNotFound, f.status == http.StatusMethodNotAllowed:
		return e.errorf(model.Permanent, "%s; check agent.model.name, and agent.model.baseURL, to which /%s is added", what, e.spec.Path)
	case says(replayWords):
		return e.errorf(model.BadReplay, "%s", what)
	}
	return e.errorf(model.Rejected, "%s", what)
}

// obeyRetryHeader changes the kind of err, the failure of a response, if the server has said whether the same
// request is worth sending again. The server knows that better than its status shows.
func obeyRetryHeader(res *http.Response, err error) {
	failure, ok := errors.AsType[*model.Error](err)
	switch advice := res.Header.Get("X-Should-Retry"); {
	case ok && advice == "true" && res.StatusCode >= 400:
		failure.Kind = model.Transient
	case ok && advice == "false" && failure.Kind == model.Transient:
		failure.Kind = model.Permanent
	}
}

// quotable turns a server's text into one short line with the API key and other secrets removed, fit to quote in an error.
func (e *Endpoint) quotable(text string) string {
	// A key of under 8 bytes is a placeholder for a local server. It is not removed, since it may be an
	// ordinary word.
	if len(e.key) >= 8 {
		text = strings.ReplaceAll(text, e.key, "[key]")
	}
	if e.mask != nil {
		text = e.mask(text)
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, " "), func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return strings.TrimSuffix(fmt.Sprintf("%.500s", strings.Join(words, " ")), ".")
}

// retryAfter returns the wait that a response's headers ask for, which may be given in milliseconds, in
// seconds or as a date.
func retryAfter(h http.Header, now time.Time) time.Duration {
	for _, form := range []struct {
		header string
		unit   time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(h.Get(form.header), 64); err == nil && n > 0 {
			return time.Duration(min(n, 1e9) * float64(form.unit))
		}
	}
	at, err := http.ParseTime(h.Get("Retry-After"))
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(h.Get("Date")); err == nil {
		now = theirs // A date is measured from the server's own clock, which may differ from this machine's.
	}
	return max(at.Sub(now), 0)
}
