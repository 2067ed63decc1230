// Package model is what the host needs of a language model. Each provider is in a package below it,
// so a program links only those that it hands to the host.
package model

import (
	"context"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Provider is a model behind an API. It is safe for concurrent use. The interface will not gain methods.
type Provider interface {
	// Stream makes one attempt at a request, which it neither changes nor keeps. It calls onDelta, which
	// is never nil, from the calling goroutine as the reply arrives. A failure that the API or the
	// network caused is an [*Error], by which the host decides whether to try again.
	Stream(ctx context.Context, req *Request, onDelta func(Delta)) (*Reply, error)
}

// A Factory makes the provider that a composition's agent.model describes. It sends nothing.
type Factory func(Config) (Provider, error)

// Config is a composition's agent.model.
type Config struct {
	Name    string
	BaseURL string
	// APIKey is the value of the composition's apiKey. If that is unset, the provider's usual variable is
	// read through Getenv, which lets the host keep its value out of logs. A provider sends the variable's
	// value only to its vendor's own address.
	APIKey string
	Getenv func(name string) string
	// Script is the absolute path of a scripted model's replies.
	Script string
}

// A Request asks for the assistant's next message.
type Request struct {
	// Purpose is empty for a step of the agent. Others, such as "summary", are no part of its conversation.
	Purpose string
	// Agent is the name of the sub-agent that asks, or empty.
	Agent string
	// Turn counts the steps that the session has had replies to. Unlike the messages, it never goes back.
	Turn   int
	System string
	// Messages begin with the user's, and each call is followed by its result. Several in a row may be
	// the user's, and text may be empty.
	Messages []Message
	Tools    []sdk.Tool
	// MaxTokens bounds the reply. Zero leaves it to the provider.
	MaxTokens int
}

// A Message is a turn of the conversation. It embeds [sdk.Message], and its field Native, which may be nil, is
// the [*Native] that its provider needs in order to send the message back.
type Message = journal.Message

// Native is the part of an assistant's message that cannot be rebuilt from its text and calls, such as signed
// thinking. Where the text or the calls have been edited since, the edits take precedence. A provider ignores a
// Native of another provider's, and one that it cannot read. The fields are:
//
//   - Provider string: the name of the provider that made it.
//   - Data json.RawMessage: whatever that provider needs.
//   - Masked bool: the host has masked a secret in Data, so no signature in Data is valid any longer.
type Native = journal.Native

// A Reply is the assistant's whole message.
type Reply struct {
	Text   string
	Calls  []Call
	Stop   Stop
	Usage  Usage
	Native *Native
}

// A Call is the model's request for a tool, as the model sent it. The fields are:
//
//   - ID string: if it is empty or repeats an earlier one, the host makes one up.
//   - Name string: the tool's name.
//   - Arguments string: should be a JSON object. Empty means {}.
//   - CutOff bool: the reply ended before the arguments did, so the call never runs.
type Call = journal.Call

// Stop is a string that says why a reply ended. Providers may give values other than the constants.
type Stop = journal.Stop

// The usual reasons.
const (
	StopEnd       Stop = "end_turn"
	StopToolUse   Stop = "tool_use"
	StopMaxTokens Stop = "max_tokens"
	StopRefusal   Stop = "refusal"
)

// Usage counts a request's tokens in the int fields Input, Output and Cached. Input includes Cached. The host
// estimates Input or Output if a provider leaves it at zero. The method Total returns Input plus Output, which is
// what counts against a budget.
type Usage = journal.Usage

// A Delta is a piece of a reply on its way.
type Delta struct {
	Kind DeltaKind
	// Text is more of the text, the thinking or a call's arguments, or the reason for a restart.
	Text string
	// Call is the index in [Reply.Calls] of the call that the arguments belong to, and Name is its tool.
	Call int
	Name string
}

// A DeltaKind says what a [Delta] is a piece of. Later releases may add kinds.
type DeltaKind string

// The kinds of delta.
const (
	DeltaText      DeltaKind = "text"
	DeltaThinking  DeltaKind = "thinking"
	DeltaArguments DeltaKind = "arguments"
	// DeltaAlive carries nothing: the API has shown that the stream has not stalled.
	DeltaAlive DeltaKind = "alive"
	// DeltaRestart voids the deltas so far, since the request is being tried again.
	DeltaRestart DeltaKind = "restart"
)
