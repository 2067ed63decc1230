package command

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/sdk"
	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestResults(t *testing.T) {
	commands := sdktest.Commands{
		"echo": func(args []string) sdk.CommandResult { return sdk.CommandResult{Output: strings.Join(args, "|")} },
		"fail": func([]string) sdk.CommandResult { return sdk.CommandResult{ExitCode: 2} },
		"hang": func([]string) sdk.CommandResult {
			return sdk.CommandResult{ExitCode: -1, Stopped: "too slow", Output: "so far"}
		},
	}
	h := sdktest.New(t, newPlugin(), &sdktest.Options{Bindings: []sdktest.Binding{commands}})
	for _, c := range []struct {
		args, want string
		isError    bool
	}{
		{`{"name":"echo","args":["a b","","$c"]}`, "exit code 0\na b||$c", false},
		{`{"name":"fail"}`, "exit code 2", true},
		{`{"name":"hang"}`, "stopped: too slow\nso far", true},
		{`{"name":"rm"}`, `sdktest: Commands has no "rm"`, true},
	} {
		if res := h.Call("run_command", c.args); res.Content != c.want || res.IsError != c.isError {
			t.Errorf("%s: got %+v, want %q with isError %t", c.args, res, c.want, c.isError)
		}
	}
	if res := h.Call("list_commands", nil); !strings.HasPrefix(res.Content, "echo: runs [\"echo\"], adds args\nfail:") {
		t.Errorf("the list is %+v", res)
	}
}
