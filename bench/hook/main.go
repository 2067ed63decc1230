// Hook is the benchmark's pre-execute hook.
package main

import (
	"context"
	"os"

	"github.com/frockhost/frockhost/sdk"
)

func main() {
	p := sdk.New(os.Args[0], "1.0.0") // the host names it after its package, so one program can be many
	p.OnPreExecute(func(_ context.Context, ev *sdk.PreExecute) error {
		if ev.Call.Name == "forbidden" {
			ev.Deny("it is forbidden")
		}
		return nil
	})
	p.Serve()
}
