package sdk

// A Role says who a [Message] is from.
type Role string

// A message is from the user, from the model as the assistant, or from a tool.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message is one turn of a conversation. An assistant's message with calls is followed by one tool
// message for each, in the calls' order.
type Message struct {
	// ID lets the host restore what a hook cannot see, such as the model's signed thinking. Keep it in a
	// message that you edit, and leave it empty in one that you add.
	ID   string `json:"id,omitempty"`
	Role Role   `json:"role"`
	// Text is what a user or an assistant says.
	Text  string `json:"text,omitempty"`
	Calls []Call `json:"calls,omitempty"`
	// CallID and Result make up a tool message.
	CallID string  `json:"callId,omitempty"`
	Result *Result `json:"result,omitempty"`
}
