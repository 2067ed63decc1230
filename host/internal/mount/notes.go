package mount

import (
	"encoding/json"

	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/sdk"
)

// addNote adds a remark of the host's to a result, beside its content. A client that gets a server's original
// result finds the note there too.
func addNote(res *sdk.Result, note string) {
	res.Attachments = append(res.Attachments, sdk.Attachment{MediaType: "text/plain", Data: []byte(note)})
	if res.MCP != nil {
		res.MCP = originalWithNote(res.MCP, note)
	}
}

// addAdvice adds the host's advice, if there is any, to a plugin's error. Content that is JSON stays so.
func addAdvice(res *sdk.Result, advice string) {
	switch {
	case advice == "":
	case res.IsJSON:
		addNote(res, advice)
	default:
		res.Content += "\n" + advice
	}
}

// originalWithNote puts a note after the blocks of a server's result, or after the message of its error. It returns
// nil if the result has no place for the note, so that the client gets the content and the attachments instead.
func originalWithNote(original json.RawMessage, note string) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(original, &members) != nil || members == nil {
		return nil
	}
	var err error
	if refusal, refused := members["error"]; refused && len(members) == 1 {
		members["error"], err = errorWithNote(refusal, note)
	} else {
		members["content"], err = blocksWithNote(members["content"], note)
	}
	if err != nil {
		return nil
	}
	noted, _ := text.JSON(members) // Every member is valid JSON.
	return noted
}

func errorWithNote(refusal json.RawMessage, note string) (json.RawMessage, error) {
	var e struct {
		Code    json.RawMessage `json:"code"`
		Message string          `json:"message"`
		Data    json.RawMessage `json:"data,omitempty"`
	}
	if err := json.Unmarshal(refusal, &e); err != nil {
		return nil, err
	}
	e.Message += "\n" + note
	return text.JSON(e)
}

func blocksWithNote(content json.RawMessage, note string) (json.RawMessage, error) {
	var blocks []json.RawMessage
	if err := json.Unmarshal(content, &blocks); err != nil {
		return nil, err
	}
	block, err := text.JSON(map[string]string{"type": "text", "text": note})
	if err != nil {
		return nil, err
	}
	return text.JSON(append(blocks, block))
}
