package wire

import "encoding/json"

// Package sdk imports this package, so this package cannot name sdk.Result and sdk.Attachment. These two
// aliases spell out their fields instead. A field that is added only there stops the build, and so cannot
// be dropped on the wire unnoticed.
type (
	result[Kind, Attachment any] = struct {
		Content     string          `json:"content"`
		IsError     bool            `json:"isError"`
		ErrorKind   Kind            `json:"errorKind,omitempty"`
		IsJSON      bool            `json:"isJSON,omitempty"`
		Attachments []Attachment    `json:"attachments,omitempty"`
		MCP         json.RawMessage `json:"-"` // The codec leaves this field out, so plugins can neither read nor forge it.
	}
	attachment = struct {
		MediaType string `json:"mediaType"`
		Data      []byte `json:"data"`
	}
)

// EncodeResult returns the message that carries an *sdk.Result.
func EncodeResult[R ~result[K, A], K ~string, A ~attachment](r *R) *ToolResult {
	res := result[K, A](*r)
	m := &ToolResult{Content: []byte(res.Content), IsError: res.IsError, ErrorKind: string(res.ErrorKind), IsJson: res.IsJSON}
	for _, a := range res.Attachments {
		m.Attachments = append(m.Attachments, &Attachment{MediaType: attachment(a).MediaType, Data: attachment(a).Data})
	}
	return m
}

// DecodeResult returns the result that m carries. Call it as DecodeResult[sdk.Result](m).
func DecodeResult[R ~result[K, A], K ~string, A ~attachment](m *ToolResult) *R {
	res := result[K, A]{Content: string(m.GetContent()), IsError: m.GetIsError(), ErrorKind: K(m.GetErrorKind()), IsJSON: m.GetIsJson()}
	for _, a := range m.GetAttachments() {
		res.Attachments = append(res.Attachments, A{MediaType: a.GetMediaType(), Data: a.GetData()})
	}
	return new(R(res))
}
