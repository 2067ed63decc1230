package journal

// The kinds that concern an agent's runs.
const (
	KindRunStarted      Kind = "run_started"
	KindCheckpointTaken Kind = "checkpoint_taken"
	KindLLMCompleted    Kind = "llm_completed"
	KindLLMFailed       Kind = "llm_failed"
	KindCompressed      Kind = "compressed"
	KindRolledBack      Kind = "rolled_back"
	KindRunTerminal     Kind = "run_terminal"
)

// RunStarted begins a run, or with Resumed, goes on with one that was cut off.
type RunStarted struct {
	RunID      string `json:"runId"`
	Resumed    bool   `json:"resumed,omitzero"`
	Prompt     string `json:"prompt,omitempty"`
	Generation string `json:"generation"`
	// Agent is a sub-agent's name, and Inherited the history that it starts with.
	Agent     string    `json:"agent,omitempty"`
	Inherited []Message `json:"inherited,omitempty"`
	Provider  string    `json:"provider"`
	Model     string    `json:"model,omitempty"`
}

// CheckpointTaken begins a step. Its inputs, as the hooks left them, join the history, and a rollback
// returns to the point just after them.
type CheckpointTaken struct {
	Step   int      `json:"step"`
	Inputs []string `json:"inputs,omitempty"`
}

// LLMCompleted is a model's reply.
type LLMCompleted struct {
	// Purpose is empty for a step's reply, which alone joins the history. Others, such as "summary" or
	// "binding", only count against the budget.
	Purpose string `json:"purpose,omitempty"`
	// CallID and Package say who asked, for the purpose "binding".
	CallID  string  `json:"callId,omitempty"`
	Package string  `json:"package,omitempty"`
	Step    int     `json:"step,omitzero"`
	Text    string  `json:"text,omitempty"`
	Calls   []Call  `json:"calls,omitempty"`
	Stop    Stop    `json:"stop,omitempty"`
	Native  *Native `json:"native,omitempty"`
	Usage   Usage   `json:"usage"`
	// Masked holds the ids of the calls in which a secret was masked. They cannot be made from this event.
	Masked []string `json:"masked,omitempty"`
	// Estimated is the host's guess at Usage.Input, and Overhead the part of that which is not messages.
	Estimated int `json:"estimated,omitzero"`
	Overhead  int `json:"overhead,omitzero"`
	// Hidden names the tools that hooks hid in this step, and that its calls cannot reach.
	Hidden []string `json:"hidden,omitempty"`
	// Micros is the time of the attempt that gave the reply. Each earlier attempt is an [LLMFailed].
	Micros int64 `json:"micros"`
}

// LLMFailed is an attempt at a model's reply that failed. It is a record for people: an agent's state
// takes nothing from it.
type LLMFailed struct {
	// Purpose, CallID and Package are those of [LLMCompleted].
	Purpose string `json:"purpose,omitempty"`
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package,omitempty"`
	// Attempt counts from 1 for each request.
	Attempt   int       `json:"attempt"`
	ErrorKind ErrorKind `json:"errorKind"`
	Message   string    `json:"message,omitempty"`
	Micros    int64     `json:"micros"`
	// RetryMicros is the wait before the next attempt, and zero if there is to be none.
	RetryMicros int64 `json:"retryMicros,omitzero"`
}

// Compressed replaces the messages of the history from From up to To. The originals stay in the log.
type Compressed struct {
	Action   string    `json:"action"`
	From     int       `json:"from"`
	To       int       `json:"to"`
	Messages []Message `json:"messages"`
	// ArchivedSeqRange holds the first and the last event that the replaced messages came from.
	ArchivedSeqRange [2]uint64 `json:"archivedSeqRange"`
	TokensBefore     int       `json:"tokensBefore"`
	TokensAfter      int       `json:"tokensAfter"`
}

// RolledBack returns the history to the step's checkpoint. Note is an input of the next step.
type RolledBack struct {
	Step   int    `json:"step"`
	Reason string `json:"reason"`
	Note   string `json:"note"`
}

// RunTerminal ends a run.
type RunTerminal struct {
	RunID       string `json:"runId"`
	Reason      string `json:"reason"`
	Text        string `json:"text,omitempty"`
	Error       string `json:"error,omitempty"`
	Steps       int    `json:"steps"`
	TotalTokens int    `json:"totalTokens"`
	// Withdrawn takes the run's prompt, and all after it, out of the history.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

func (RunStarted) Kind() Kind      { return KindRunStarted }
func (CheckpointTaken) Kind() Kind { return KindCheckpointTaken }
func (LLMCompleted) Kind() Kind    { return KindLLMCompleted }
func (LLMFailed) Kind() Kind       { return KindLLMFailed }
func (Compressed) Kind() Kind      { return KindCompressed }
func (RolledBack) Kind() Kind      { return KindRolledBack }
func (RunTerminal) Kind() Kind     { return KindRunTerminal }
