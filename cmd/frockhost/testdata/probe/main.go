// Probe is the plugin of the scripts. It is built once and run as an exec package.
package main

import (
	"context"
	"errors"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

type input struct {
	Text string `json:"text"`
}

func main() {
	p := sdk.New("probe", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "echo", Description: "Return the text.", ReadOnly: true},
		func(_ context.Context, in input) (string, error) { return in.Text, nil })
	sdk.AddTool(p, sdk.Tool{Name: "fail", Description: "Fail with the text."},
		func(_ context.Context, in input) (string, error) { return "", errors.New(in.Text) })
	sdk.AddTool(p, sdk.Tool{Name: "wait", Description: "Wait to be cancelled.", ReadOnly: true},
		func(ctx context.Context, _ struct{}) (string, error) {
			sdk.Logger(ctx).Info("waiting")
			<-ctx.Done()
			return "", ctx.Err()
		})
	p.OnStart(func(ctx context.Context) error {
		config, err := sdk.Config[struct{ Refuse string }](ctx)
		if config.Refuse != "" {
			return errors.New(config.Refuse)
		}
		return err
	})
	p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error {
		if strings.Contains(string(ev.Call.Arguments), "break the hook") {
			return errors.New("broken\x1b[2J")
		}
		return nil
	})
	p.Serve()
}
