package wire

import "encoding/json"

// A ScriptOutput is the content, as JSON, of the result of a tool that runs scripts. It is part of the protocol
// because the host completes the error of a script that it has stopped.
type ScriptOutput struct {
	Result json.RawMessage `json:"result"`
	Error  *ScriptError    `json:"error,omitempty"`
	Logs   []string        `json:"logs"`
}

// A ScriptError says why a script failed, and at which line.
type ScriptError struct {
	Message string `json:"message"`
	Kind    string `json:"kind,omitempty"`
	Line    int    `json:"line,omitempty"`
}
