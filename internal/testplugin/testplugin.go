// Package testplugin is one plugin that can play any package in a test.
//
// The plugin's id, tools and hooks come from a [Spec], which is appended to a copy of the compiled program
// in ./program, so a new package costs no link step. What its tools and hooks do is chosen call by
// call, in [Args], or for every call, in [Config].
//
// To teach it something new, add a file whose init function puts an action in the actions table.
package testplugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// These constants name the events before and after a tool call.
const (
	Pre  = "tools/pre-execute"
	Post = "tools/post-execute"
)

// A Spec says which package the test plugin plays. If Mode is unset, the Spec's JSON is also how the package
// describes itself to the host.
type Spec struct {
	ID      string     `json:"id"`
	Version string     `json:"version"`
	Tools   []sdk.Tool `json:"tools,omitempty"`
	Hooks   []string   `json:"hooks,omitempty"`
	Mode    Mode       `json:"mode,omitempty"`
}

// A Mode says how the program talks to the host. The zero Mode uses the SDK.
type Mode string

// Each of these modes makes the program misbehave in one way.
const (
	Raw    Mode = "raw"    // Raw gives the answers that [Args] spell out, even those that the SDK would never give.
	Mute   Mode = "mute"   // Mute completes the handshake and answers no request.
	Sleep  Mode = "sleep"  // Sleep never begins the handshake.
	Exit   Mode = "exit"   // Exit writes a line to standard error and exits with status 3.
	Babble Mode = "babble" // Babble prints a greeting in place of the handshake, and exits with status 0.
)

// A Step names an action and its operands. The zero Step does nothing.
type Step struct {
	Do   string `json:"do,omitempty"`
	Text string `json:"text,omitempty"`
	N    int    `json:"n,omitempty"`
}

// Args are what the plugin reads of a call's arguments. With no action, a tool echoes them.
type Args struct {
	// Step is what the tool does. Pre and Post are what each package's pre- and post-execute hook does, by package
	// id.
	Step
	Pre  map[string]Step `json:"pre,omitempty"`
	Post map[string]Step `json:"post,omitempty"`
}

// Config is the test package's config. It says what the package does when it starts, and in a hook for which the
// call's [Args] give no step.
type Config struct {
	Start Step `json:"start,omitzero"`
	Pre   Step `json:"pre,omitzero"`
	Post  Step `json:"post,omitzero"`
	// On says what the hook for each of the agent's events does. If OnlyStep is set, those hooks act only in that
	// step of the agent's run.
	On       map[string]Step `json:"on,omitempty"`
	OnlyStep int             `json:"onlyStep,omitempty"`
}

// Serve is the package's main function.
func (s Spec) Serve() {
	switch s.Mode {
	case Raw:
		wire.Serve(s.answerRaw)
	case Mute:
		wire.Serve(answerNothing)
	case Sleep:
		time.Sleep(time.Hour)
	case Exit:
		fmt.Fprintln(os.Stderr, "testplugin: leaving at once")
		os.Exit(3)
	case Babble:
		fmt.Println("hello, world")
	default:
		s.plugin().Serve()
	}
}

func (s Spec) plugin() *sdk.Plugin {
	p := sdk.New(s.ID, s.Version)
	var config Config
	p.OnStart(func(ctx context.Context) (err error) {
		config, err = sdk.Config[Config](ctx)
		if err == nil {
			_, err = (&turn{Step: config.Start}).take(ctx)
		}
		return err
	})
	for _, tool := range s.Tools {
		sdk.AddTool(p, tool, func(ctx context.Context, arguments json.RawMessage) (string, error) {
			step := argsOf(arguments).Step
			step.Do = cmp.Or(step.Do, "arguments")
			return (&turn{Step: step, arguments: arguments}).take(ctx)
		})
	}
	for _, event := range s.Hooks {
		switch event {
		case Pre:
			p.OnPreExecute(func(ctx context.Context, ev *sdk.PreExecute) error {
				step := cmp.Or(argsOf(ev.Call.Arguments).Pre[s.ID], config.Pre)
				_, err := (&turn{Step: step, arguments: ev.Call.Arguments, pre: ev}).take(ctx)
				return err
			})
		case Post:
			p.OnPostExecute(func(ctx context.Context, ev *sdk.PostExecute) error {
				step := cmp.Or(argsOf(ev.Call.Arguments).Post[s.ID], config.Post)
				_, err := (&turn{Step: step, arguments: ev.Call.Arguments, post: ev}).take(ctx)
				return err
			})
		default:
			addAgentHook(p, s.ID, event, &config)
		}
	}
	return p
}

func argsOf(arguments []byte) Args {
	var args Args
	_ = json.Unmarshal(arguments, &args) // Arguments that do not decode as Args choose no action.
	return args
}
