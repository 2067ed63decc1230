// Redactor is a plugin that masks secrets in tool results before a model sees them. It knows the
// common shapes of tokens and keys, and takes more from its config:
//
//	config:
//	  patterns: ['\bacme_[0-9a-f]{16}\b', 'session=(?P<secret>\w+)']
//
// A model that reads a file and writes it back would overwrite its secrets with masks, so the redactor
// also denies a call with effects whose arguments hold one.
//
// It catches accidents. A tool that means to leak a secret can encode it in a way no pattern knows.
package main

import (
	"context"
	"encoding/json"
	"unicode/utf8"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

type config struct {
	Patterns []string `json:"patterns"`
}

func newPlugin() *sdk.Plugin {
	p := sdk.New("redactor", "1.0.0")
	var r redactor // The redactor is set before the first hook runs and then only read, so it needs no lock.

	p.OnStart(func(ctx context.Context) error {
		c, err := sdk.Config[config](ctx)
		if err != nil {
			return err
		}
		r, err = newRedactor(c.Patterns)
		return err
	})

	p.OnPreExecute(refuseMask)
	p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
		if ev.Result.IsJSON && json.Valid([]byte(ev.Result.Content)) {
			ev.Result.Content = r.maskJSON(ev.Result.Content)
		} else {
			ev.Result.Content = r.redact(ev.Result.Content)
		}
		for i, a := range ev.Result.Attachments {
			if utf8.Valid(a.Data) { // Valid UTF-8 is redacted as text, whatever its media type says.
				ev.Result.Attachments[i].Data = []byte(r.redact(string(a.Data)))
			}
		}
		return nil
	})
	return p
}

func refuseMask(_ context.Context, ev *sdk.PreExecute) error {
	if !ev.ReadOnly && holdsMask(string(ev.Call.Arguments)) {
		ev.Deny("its arguments hold " + mask + ", which only stands for text that you cannot see, and would be written in " +
			"that text's place. Edit around it: change only what comes before or after it, and keep it out of every argument")
	}
	return nil
}
