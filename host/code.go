package host

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/sdk"
)

// stoppedScript returns the result of a script that answered when it was told to stop for lack of time.
// The logs and the line are the script's, and only the host knows the cause and the effects.
func stoppedScript(ctx context.Context, answer *sdk.Result, overrun *instance.CallError) (*sdk.Result, error) {
	var out struct {
		Result json.RawMessage `json:"result"`
		Error  *struct {
			Message string        `json:"message"`
			Kind    sdk.ErrorKind `json:"kind"`
			Line    int           `json:"line,omitempty"`
		} `json:"error"`
		Logs []string `json:"logs"`
	}
	if json.Unmarshal([]byte(answer.Content), &out) != nil {
		return nil, overrun
	} else if out.Error == nil {
		return answer, nil // it finished just in time
	}
	out.Error.Kind, out.Error.Message = sdk.KindTimeout, fmt.Sprintf("the script was stopped: %v.", overrun)
	if effects := binding.CallOf(ctx).Effects(); len(effects) > 0 {
		out.Error.Message += " These effects had begun, so check before repeating them: " + strings.Join(effects, "; ") + "."
	}
	// Needless escapes would hide text in the logs from a hook that looks for it.
	var content strings.Builder
	enc := json.NewEncoder(&content)
	enc.SetEscapeHTML(false)
	err := enc.Encode(out)
	return &sdk.Result{Content: strings.TrimSpace(content.String()), IsJSON: true, IsError: true}, err
}
