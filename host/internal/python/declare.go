package python

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

const description = "Run a Python 3 cell that calls other tools, and get only its result and logs. " +
	"The result is the value of the last expression, as JSON, and `print` goes to the logs. " +
	"`tools.NAME(key=value)` gives a tool's value, parsed if it is JSON, or raises ToolError with a `kind`. It blocks, so write no `await`. " +
	"`tools[\"a-b\"]({\"from\": 1})` serves for names that Python does not allow. " +
	"For a tool that returns images or files, `tools.NAME.with_attachments(...)` gives `{\"value\", \"attachments\": [{\"mediaType\", \"data\"}]}`. " +
	"Calls from threads, such as a ThreadPoolExecutor's, run side by side. " +
	"`state` is a dict of JSON values that is kept between cells, so give no other variable that name; other variables are not kept. " +
	"The standard library can be imported, but there are no other packages, and no files, network or subprocesses except through tools. " +
	"The tools are declared below in TypeScript: in Python, the members of `input` are keyword arguments, objects are dicts, and there is no Promise."

const inputSchema = `{"type":"object","properties":{` +
	`"language":{"type":"string","enum":%s,"default":%q,"description":"The script's language. Give it before the code."},` +
	`"code":{"type":"string","description":"The script."},` +
	`"reset":{"type":"boolean","description":"Empty state before the script runs."}` +
	`},"required":["code"],"additionalProperties":false}`

// Declare returns run_code as callers see it when Python is among its languages. tool is the manifest's, which tells of
// JavaScript alone. The language comes first in the schema so that models write it first, since speculation cannot
// begin until it is known.
func Declare(tool manifest.Tool, languages []composition.Language) manifest.Tool {
	javascript := tool.Description
	tool.Description = description
	if slices.Contains(languages, composition.JavaScript) {
		tool.Description = "Run a script in one of two languages, which share `state`.\n\n" +
			`With language "js", the default: ` + javascript + "\n\n" + `With language "py": ` + description
	}
	names, _ := json.Marshal(languages) // Encoding strings cannot fail.
	tool.InputSchema = fmt.Appendf(nil, inputSchema, names, languages[0])
	return tool
}
