// Package model defines what the host needs of a language model. Each provider is in a package below this one,
// so a program links only the providers that it hands to the host.
package model

import (
	"context"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A Provider is a model behind an API. It is safe for concurrent use. The interface will not gain methods.
type Provider interface {
	// Stream makes one attempt at a request, and neither changes nor keeps req. It calls onDelta, which is
	// never nil, from the calling goroutine as the reply arrives. A failure that the API or the network caused
	// must be an [*Error], whose kind tells the host whether to try again.
	Stream(ctx context.Context, req *Request, onDelta func(Delta)) (*Reply, error)
}

// A Factory makes the provider that a composition's agent.model describes. It makes no network request.
type Factory func(Config) (Provider, error)

// Config holds the settings in a composition's agent.model section.
type Config struct {
	Name    string
	BaseURL string
	// APIKey is the value of the composition's apiKey. If it is empty, the provider reads its vendor's usual
	// environment variable through Getenv, which lets the host keep the value out of logs. A provider sends
	// that variable's value only to its vendor's own address.
	APIKey string
	Getenv func(name string) string
	// Script is the absolute path of the file with a scripted model's replies.
	Script string
	// API is "responses" or "chat" for a provider that speaks both, and Effort says how hard the model is to reason.
	// Either is empty if the composition leaves it to the provider.
	API, Effort string
	// Headers are added to each request, and replace the provider's own of the same names. They may hold secrets.
	Headers map[string]string
	// ContextWindow is the number of tokens that the model can read, or zero if that is unknown.
	ContextWindow int
	// Mask, if it is set, removes the host's secrets from a text. The host masks every error, but cannot find half of
	// a secret, so a provider calls Mask before it shortens what a server said.
	Mask func(text string) string
}

// A Request asks a model for the assistant's next message.
type Request struct {
	// Purpose is empty for a step of the agent. A request with another purpose, such as "summary", is not part
	// of the agent's conversation.
	Purpose string
	// Agent is the name of the sub-agent that makes the request, or empty for the top-level agent.
	Agent string
	// Turn counts the model's replies to this session's steps so far. Unlike the number of messages, it never
	// decreases.
	Turn   int
	System string
	// Messages begin with a user's message, and each tool call is followed by its result. Several messages in
	// a row may be the user's, and a message's text may be empty.
	Messages []Message
	Tools    []sdk.Tool
	// MaxTokens bounds the tokens of the reply. Zero leaves the limit to the provider.
	MaxTokens int
	// Streamed names the tools whose arguments the host reads while the model is still writing them.
	Streamed []string
	// Mends are those that earlier refusals in the session have called for. The host sets them.
	Mends Mends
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

// A Reply is the assistant's complete message.
type Reply struct {
	Text   string
	Calls  []Call
	Stop   Stop
	Usage  Usage
	Native *Native
	// Details is what the API said of why the reply ended, such as the category of a refusal. It is usually empty.
	Details string
}

// A Call is the model's request for a tool, as the model sent it. The fields are:
//
//   - ID string: if it is empty or repeats an earlier one, the host makes one up.
//   - Name string: the tool's name.
//   - Arguments string: should be a JSON object. Empty means {}.
//   - CutOff bool: the reply ended before the arguments did, so the call never runs.
//   - Refused string: the reason why the server would not pass the call on. The call never runs, and the reason is
//     its result.
type Call = journal.Call

// Stop is a string that says why a reply ended. Providers may give values other than the constants.
type Stop = journal.Stop

// These are the usual reasons for which a reply ends.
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

// A Delta is a piece of a reply that is still streaming.
type Delta struct {
	Kind DeltaKind
	// Text is the next piece of the reply's text, of its thinking or of a call's arguments. In a DeltaRestart,
	// it is the reason for the restart.
	Text string
	// In a DeltaArguments, Call is the call's index in [Reply.Calls], and Name is the name of its tool.
	Call int
	Name string
}

// A DeltaKind says what a [Delta] is a piece of. Later releases may add kinds.
type DeltaKind string

// These are the kinds of [Delta].
const (
	DeltaText      DeltaKind = "text"
	DeltaThinking  DeltaKind = "thinking"
	DeltaArguments DeltaKind = "arguments"
	// DeltaAlive has no content. It says that the API has shown a sign of life, so the stream has not stalled.
	DeltaAlive DeltaKind = "alive"
	// DeltaRestart says that the request is being tried again, so the deltas before it are void.
	DeltaRestart DeltaKind = "restart"
)
