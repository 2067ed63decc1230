package text

import (
	"bytes"
	"encoding/json"
)

// JSON is [json.Marshal] without the escapes for <, > and &. Those escapes would hide text from a hook
// that searches for it, and cost a model tokens.
func JSON(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
