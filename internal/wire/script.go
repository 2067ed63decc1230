package wire

import "encoding/json"

// A ScriptOutput is what a script-running tool such as run_code returns, as JSON in its result's content. It is
// part of the protocol because the host edits its error when the host itself has stopped the script.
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
