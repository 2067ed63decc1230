package llm

import "github.com/frockhost/frockhost/host/model"

// The estimates take a token to be four bytes, and add a fixed cost for each message. An image or other binary
// attachment costs about the same however large it is.
const (
	BytesPerToken    = 4
	messageTokens    = 4
	attachmentTokens = 1500
)

func tokens(bytes int) int { return (bytes + BytesPerToken - 1) / BytesPerToken }

// Estimate guesses how many tokens messages take.
func Estimate(messages ...model.Message) int {
	total := 0
	for i := range messages {
		m := &messages[i]
		size := len(m.Text)
		for _, c := range m.Calls {
			size += len(c.Name) + len(c.Arguments)
		}
		if m.Native != nil {
			size += len(m.Native.Data)
		}
		if m.Result != nil {
			size += len(m.Result.Content)
			for _, a := range m.Result.Attachments {
				if a.IsText() {
					size += len(a.Data)
				} else {
					total += attachmentTokens
				}
			}
		}
		total += messageTokens + tokens(size)
	}
	return total
}

// EstimateRequest guesses a request's input tokens.
func EstimateRequest(req *model.Request) int {
	size := len(req.System)
	for _, t := range req.Tools {
		size += len(t.Name) + len(t.Description) + len(t.InputSchema)
	}
	return tokens(size) + Estimate(req.Messages...)
}

// EstimateReply guesses a reply's output tokens.
func EstimateReply(text string, calls []model.Call) int {
	size := len(text)
	for _, c := range calls {
		size += len(c.Name) + len(c.Arguments)
	}
	return tokens(size)
}
