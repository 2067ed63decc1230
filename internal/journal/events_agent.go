package journal

import "encoding/json"

// These kinds of event record an agent's runs.
const (
	KindRunStarted      Kind = "run_started"
	KindCheckpointTaken Kind = "checkpoint_taken"
	KindLLMCompleted    Kind = "llm_completed"
	KindLLMFailed       Kind = "llm_failed"
	KindLLMMended       Kind = "llm_mended"
	KindCompressed      Kind = "compressed"
	KindSetAside        Kind = "set_aside"
	KindRolledBack      Kind = "rolled_back"
	KindRunTerminal     Kind = "run_terminal"
)

// RunStarted begins an agent's run. If Resumed is set, the event continues a run that was interrupted.
type RunStarted struct {
	RunID      string `json:"runId"`
	Resumed    bool   `json:"resumed,omitzero"`
	Prompt     string `json:"prompt,omitempty"`
	Generation string `json:"generation"`
	// Criteria say what the finished work must be like. Metadata is the caller's own, and is only logged.
	Criteria []string        `json:"criteria,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
	// Agent and Inherited are set for a sub-agent. They are its name and the history that it starts with.
	Agent     string    `json:"agent,omitempty"`
	Inherited []Message `json:"inherited,omitempty"`
	Provider  string    `json:"provider"`
	Model     string    `json:"model,omitempty"`
}

// CheckpointTaken begins a step of an agent's run. Inputs are the step's new messages to the model, as the hooks
// left them. They are added to the conversation, and a rollback of the step returns to the point just after them.
type CheckpointTaken struct {
	Step   int      `json:"step"`
	Inputs []string `json:"inputs,omitempty"`
}

// LLMCompleted records a model's reply.
type LLMCompleted struct {
	// Purpose is empty for the reply to an agent's step, and only such a reply is added to the conversation.
	// Replies with another purpose, such as "summary" or "binding", only count against the token budget.
	Purpose string `json:"purpose,omitempty"`
	// CallID and Package name the tool call and the package that asked the model, if Purpose is "binding".
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package,omitempty"`
	Step    int    `json:"step,omitzero"`
	Text    string `json:"text,omitempty"`
	Calls   []Call `json:"calls,omitempty"`
	Stop    Stop   `json:"stop,omitempty"`
	// Details is what the API said of why the reply ended, such as the category of a refusal.
	Details string  `json:"details,omitempty"`
	Native  *Native `json:"native,omitempty"`
	Usage   Usage   `json:"usage"`
	// Masked holds the ids of the tool calls in which a secret was masked. A resumed run cannot make those
	// calls, because the event lacks their real arguments.
	Masked []string `json:"masked,omitempty"`
	// Estimated is the host's own estimate of Usage.Input. Overhead is the part of that estimate that is not
	// messages, such as the system prompt and the tools.
	Estimated int `json:"estimated,omitzero"`
	Overhead  int `json:"overhead,omitzero"`
	// Hidden names the tools that hooks hid from the model in this step. The step's calls cannot use those
	// tools.
	Hidden []string `json:"hidden,omitempty"`
	// Searching says that the model was offered call_tool, so a call by that name stands for the call in its
	// arguments.
	Searching bool `json:"searching,omitzero"`
	// Micros is the duration of the attempt that gave the reply. Each earlier attempt is logged as an
	// [LLMFailed].
	Micros int64 `json:"micros"`
}

// LLMFailed records a failed attempt at a request to a model. The event is only for people to read, and does
// not affect an agent's state.
type LLMFailed struct {
	// Purpose, CallID and Package have the same meaning as in [LLMCompleted].
	Purpose string `json:"purpose,omitempty"`
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package,omitempty"`
	// Attempt numbers the attempts at one request, starting at 1.
	Attempt   int       `json:"attempt"`
	ErrorKind ErrorKind `json:"errorKind"`
	Message   string    `json:"message,omitempty"`
	Micros    int64     `json:"micros"`
	// RetryMicros is the wait before the next attempt. It is zero if the request will not be tried again.
	RetryMicros int64 `json:"retryMicros,omitzero"`
}

// LLMMended records a mend that a refused request called for. The session's later requests to the same model carry
// it. The mends of sub-agents are in the log of the top-level session.
type LLMMended struct {
	RequestMend
	// Target is a digest of the settings that say which model is asked, and where. A mend does not follow the session
	// to another model.
	Target string `json:"target"`
}

// Compressed records a compaction: Messages replace the conversation's messages from index From up to, and
// not including, To. The original messages stay in the log.
type Compressed struct {
	Action   string    `json:"action"`
	From     int       `json:"from"`
	To       int       `json:"to"`
	Messages []Message `json:"messages"`
	// ArchivedSeqRange holds the sequence numbers of the first and the last event that the replaced messages
	// came from.
	ArchivedSeqRange [2]uint64 `json:"archivedSeqRange"`
	TokensBefore     int       `json:"tokensBefore"`
	TokensAfter      int       `json:"tokensAfter"`
}

// SetAside takes something out of the conversation because the model or its API refused it. It stays in the log.
type SetAside struct {
	What Part `json:"what"`
	// From and Note are set for [PartMessages]. Note takes the place of the messages from the index From on, except
	// for the run's prompt.
	From int    `json:"from,omitzero"`
	Note string `json:"note,omitempty"`
}

// A Part says what a [SetAside] takes out of the conversation.
type Part string

// These are the parts that can be set aside.
const (
	PartThinking    Part = "thinking"    // The native data of every message so far.
	PartAttachments Part = "attachments" // The attachments of every result so far.
	PartMessages    Part = "messages"
)

// RolledBack undoes a step, by returning the conversation to the step's [CheckpointTaken]. Note is given to
// the model in the next step.
type RolledBack struct {
	Step   int    `json:"step"`
	Reason string `json:"reason"`
	Note   string `json:"note"`
}

// RunTerminal is the last event of an agent's run.
type RunTerminal struct {
	RunID       string `json:"runId"`
	Reason      string `json:"reason"`
	Text        string `json:"text,omitempty"`
	Error       string `json:"error,omitempty"`
	Steps       int    `json:"steps"`
	TotalTokens int    `json:"totalTokens"`
	// Withdrawn says that the run's prompt, and every message after it, is removed from the conversation.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

func (RunStarted) Kind() Kind      { return KindRunStarted }
func (CheckpointTaken) Kind() Kind { return KindCheckpointTaken }
func (LLMCompleted) Kind() Kind    { return KindLLMCompleted }
func (LLMFailed) Kind() Kind       { return KindLLMFailed }
func (LLMMended) Kind() Kind       { return KindLLMMended }
func (Compressed) Kind() Kind      { return KindCompressed }
func (SetAside) Kind() Kind        { return KindSetAside }
func (RolledBack) Kind() Kind      { return KindRolledBack }
func (RunTerminal) Kind() Kind     { return KindRunTerminal }
