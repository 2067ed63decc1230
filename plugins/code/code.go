// Package code is builtin:code: the run_code tool, with which a model writes one script that calls many
// tools. Every script has a runtime of its own, and the host gives it a process of its own. This package runs
// JavaScript. If the config turns Python on, the host gives Python cells to host/internal/python instead.
//
// In a speculative call, the code is the start of a script that the model is still writing. Its finished
// statements run, so that the host can make their read-only calls early, and nothing is kept.
package code

import (
	"context"
	_ "embed"

	"github.com/frockhost/frockhost/internal/script"
	"github.com/frockhost/frockhost/sdk"
)

// Manifest is the package's frock.json.
//
//go:embed frock.json
var Manifest []byte

// Main is the package's main function.
func Main() { newPlugin().Serve() }

const description = "Run a JavaScript or TypeScript script that calls other tools, and get only its result and logs. " +
	"The code is the body of an async function: `return` the answer. " +
	"`await tools.NAME(input)` gives a tool's value, parsed if it is JSON, or throws an Error with a `kind`. " +
	"For a tool that returns images or files, `tools.NAME.withAttachments(input)` gives `{value, attachments: [{mediaType, data}]}`. " +
	"Promise.all runs calls side by side. `state` is a JSON object that is kept between scripts; other variables are not. " +
	"An integer past 2^53, in the code or in JSON, is a BigInt, whose division truncates. JSON.stringify, arguments, results and `state` write a BigInt as bare digits. " +
	"There are console, timers, URL, TextEncoder, TextDecoder, atob, btoa, structuredClone, AbortController, Headers, " +
	"crypto.getRandomValues and crypto.randomUUID, but no import, require, process, fetch, eval or Intl."

func newPlugin() *sdk.Plugin {
	p := sdk.New("code", "1.0.0")
	sdk.AddTool(p, sdk.Tool{Name: "run_code", Description: description}, runCode)
	return p
}

type input struct {
	Code  string `json:"code" jsonschema:"The script."`
	Reset bool   `json:"reset,omitempty" jsonschema:"Empty state before the script runs."`
}

func runCode(ctx context.Context, in input) (sdk.Result, error) {
	if sdk.OriginOf(ctx).Speculative {
		runSpeculative(ctx, in)
		return sdk.Result{}, nil
	}
	return script.Result(ctx, runScript(ctx, in))
}
