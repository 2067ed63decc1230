package openai

// This file works out, from a server's words, what to do about a request that it refused.

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

// These are the names of the provider's mends. They are stored in sessions' logs.
const (
	useResponses = "use_responses"
	noEffort     = "no_effort" // The value of this mend is the effort that was refused.
	noSummary    = "no_reasoning_summary"
	noEncryption = "no_encrypted_reasoning"
	newLimit     = "max_completion_tokens"
	allReasoning = "reasoning_content"
)

var (
	aboutResponses  = regexp.MustCompile(`v1/responses|Responses API`)
	aboutEffort     = regexp.MustCompile(`(?i)effort|support (thinking|reasoning)|(think|reasoning) value|parameter:? .reasoning['"]`)
	aboutSummary    = regexp.MustCompile(`(?i)reasoning.summar`)
	aboutEncryption = regexp.MustCompile(`(?i)encrypted.content.* (not |un)supported|(invalid|unsupported|unknown).*['"]include\b`)
	aboutLimit      = regexp.MustCompile(`max_tokens.*max_completion_tokens`)
	aboutReasoning  = regexp.MustCompile(`(?i)reasoning_content.*(passed back|missing|required)|missing.*reasoning_content`)
	aboutReplay     = regexp.MustCompile(`(?i)encrypted.content|item with id|without its required|duplicate item`)
	toolInRefusal   = regexp.MustCompile(`tool '?([\w-]{1,64})'? (did not|which)`)
)

// A sentRequest is the body of a request to either API.
type sentRequest interface {
	// diagnose sets the mend or the kind that a failure of the request calls for. A mend is only ever proposed for
	// something that the request holds, so the next one differs.
	diagnose(failure *model.Error)
}

func diagnose(err error, sent sentRequest) error {
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Kind != model.TooLong && failure.Mend.Name == "" {
		sent.diagnose(failure)
	}
	return err
}

func (r *request) diagnose(failure *model.Error) {
	says := failure.Message
	switch {
	case strings.Contains(says, api.CallRefused):
		// The model tried a call where it was offered no tools, and another attempt may not.
		failure.Kind = model.Transient
	case r.MaxTokens > 0 && aboutLimit.MatchString(says):
		failure.Mend.Name = newLimit
	case failure.Kind == model.Transient:
	case aboutResponses.MatchString(says) && r.maySwitch:
		failure.Mend.Name = useResponses
	case aboutResponses.MatchString(says):
		failure.Kind = model.Permanent
		failure.Message += "; set agent.model.api to responses"
	case aboutReasoning.MatchString(says) && slices.ContainsFunc(r.Messages, message.lacksReasoningContent):
		failure.Mend.Name = allReasoning
	case r.Effort != "" && blamesEffort(says, r.Effort):
		failure.Mend = model.Mend{Name: noEffort, Value: r.Effort}
		failure.Message += api.EffortDropped
	}
}

func (r *responseRequest) diagnose(failure *model.Error) {
	says := failure.Message
	switch {
	case failure.Kind == model.Transient:
	case strings.Contains(says, "chat/completions"), strings.Contains(says, "answered 404") && !r.toVendor && !aboutReplay.MatchString(says):
		// Either the server has no Responses API, or it passes such requests on to Chat Completions.
		failure.Kind = model.Permanent
		failure.Message += `; if the server has no Responses API, set agent.model.api to chat, and for a model that then refuses tools, agent.model.effort to "none"`
	case r.Reasoning.Summary != "" && aboutSummary.MatchString(says):
		failure.Mend.Name = noSummary
	case r.Reasoning.Effort != "" && blamesEffort(says, r.Reasoning.Effort):
		failure.Mend = model.Mend{Name: noEffort, Value: r.Reasoning.Effort}
		failure.Message += api.EffortDropped
	case len(r.Include) > 0 && aboutEncryption.MatchString(says):
		failure.Mend.Name = noEncryption
	case aboutReplay.MatchString(says) && slices.ContainsFunc(r.Input, func(item inputItem) bool { return item.Type == typeReasoning }):
		failure.Kind = model.BadReplay
	}
}

// blamesEffort reports whether a refusal is about the effort. OpenAI may name only the value, and not the parameter.
func blamesEffort(says, effort string) bool {
	return aboutEffort.MatchString(says) || strings.Contains(says, "value: '"+effort+"'")
}

// refusedCall reports whether err says that the server refused a call that the model wrote, as Groq does with one
// that it cannot parse or that breaks the tool's schema. If so, it returns a call that carries the reason back to
// the model.
func refusedCall(err error) (_ model.Call, refused bool) {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		return model.Call{}, false
	}
	_, reason, refused := strings.Cut(failure.Message, api.CallRefused)
	call := model.Call{Name: "unknown_tool", Refused: api.CallRefused + reason}
	if named := toolInRefusal.FindStringSubmatch(reason); named != nil {
		call.Name = named[1]
	}
	return call, refused
}
