// Guard is a plugin that denies tool calls by the tool's name and by what the arguments say.
//
//	config:
//	  deny:
//	    - {tool: "delete_*"}
//	    - {argument: path, pattern: '(^|/)\.env$', reason: that file holds secrets}
//
// Patterns are tried on each decoded string, so JSON escapes hide nothing from them. They do not
// know what a string means to its tool: a shell has many ways to spell one command. To bound what
// a tool can reach, grant it less.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

type config struct {
	Deny []rule `json:"deny"`
}

func newPlugin() *sdk.Plugin {
	p := sdk.New("guard", "1.0.0")
	var rules []rule // The rules are set before the first hook runs and then only read, so they need no lock.

	p.OnStart(func(ctx context.Context) error {
		c, err := sdk.Config[config](ctx)
		if err != nil {
			return err
		}
		rules = c.Deny
		for i := range rules {
			if err := rules[i].compile(); err != nil {
				return fmt.Errorf("deny rule %d: %w", i+1, err)
			}
		}
		return nil
	})

	p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error {
		var arguments any
		dec := json.NewDecoder(bytes.NewReader(ev.Call.Arguments))
		dec.UseNumber() // Numbers stay text, because a float64 cannot hold every JSON number.
		if err := dec.Decode(&arguments); err != nil {
			// The manifest says onHookFailure: block, so an error here refuses the call.
			return fmt.Errorf("read the arguments: %w", err)
		}
		for _, r := range rules {
			if r.matches(ev.Call.Name, arguments) {
				ev.Deny(r.Reason)
				break
			}
		}
		return nil
	})
	return p
}
