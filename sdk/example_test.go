package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

// This example is the main function of a plugin with one tool.
func Example() {
	type input struct {
		Text string `json:"text" jsonschema:"The text to count."`
	}
	type output struct {
		Words int `json:"words"`
	}
	p := sdk.New("wordcount", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "count_words", Description: "Count the words in a text.", ReadOnly: true},
		func(_ context.Context, in input) (output, error) {
			return output{Words: len(strings.Fields(in.Text))}, nil
		})
	p.Serve()
}

// This example is a guard that reads its config once, when the plugin starts.
func ExamplePlugin_OnStart() {
	type config struct {
		Deny map[string]string `json:"deny"` // Deny maps a tool's name to the reason for denying it.
	}
	var c config
	p := sdk.New("guard", "1.0.0")
	p.OnStart(func(ctx context.Context) (err error) {
		c, err = sdk.Config[config](ctx)
		return err
	})
	p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error {
		if reason, ok := c.Deny[ev.Call.Name]; ok {
			ev.Deny(reason)
		}
		return nil
	})
	p.Serve()
}

func ExamplePlugin_OnPostExecute() {
	p := sdk.New("shout", "1.0.0")
	p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
		if !ev.Result.IsJSON {
			ev.Result.Content = strings.ToUpper(ev.Result.Content)
		}
		return nil
	})
	p.Serve()
}

func ExamplePreExecute_Deny() {
	ev := &sdk.PreExecute{Call: sdk.Call{Name: "delete_all"}}
	ev.Deny("nothing may be deleted")
	ev.Deny("it is Friday")
	fmt.Println(ev.Denied, ev.Reason)
	// Output: true nothing may be deleted
}

func ExampleErrorResult() {
	res := sdk.ErrorResult(sdk.KindRecoverable, "no city is named %q", "Atlantis")
	data, _ := json.Marshal(res)
	fmt.Println(string(data))
	// Output: {"content":"no city is named \"Atlantis\"","isError":true,"errorKind":"recoverable"}
}

func ExampleFatal() {
	// A tool returns a fatal error when trying again cannot help. The error keeps its text and its cause.
	err := sdk.Fatal(fmt.Errorf("load the dictionary: %w", fs.ErrNotExist))
	fmt.Println(err, errors.Is(err, fs.ErrNotExist))
	// Output: load the dictionary: file does not exist true
}
