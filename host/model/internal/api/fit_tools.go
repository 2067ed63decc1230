package api

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host/model"
)

// These mends say which tools get the plainest schema, and which are left out. Their values are lists of offers' keys.
const (
	plainTools = "plain_tools"
	noTools    = "without_tools"
	// allPlain is for a server that refuses a schema and does not say which.
	allPlain = "all_tools_plain"
)

// An offer is a tool that a request lists.
type offer struct {
	fittedTool
	// key is the tool's name and a digest of its own schema, so that a mend ends when the tool's author changes that.
	key string
}

// listed returns the words in the values of the mends of that name.
func listed(mends model.Mends, name string) []string {
	return strings.Fields(strings.Join(mends.Values(name), " "))
}

// fitTools fits the request's tools, and writes earlier calls with the names of arguments that the model is shown.
func (f *Fitted) fitTools(rules Rules) {
	req := f.Request
	tools, plain, leftOut := req.Tools, listed(req.Mends, plainTools), listed(req.Mends, noTools)
	req.Tools = nil
	for _, t := range tools {
		sum := sha256.Sum256(t.InputSchema)
		key := fmt.Sprintf("%s@%x", t.Name, sum[:4])
		if !slices.Contains(leftOut, key) {
			fitted := fitTool(t, rules.PlainNames, req.Mends.Has(allPlain) || slices.Contains(plain, key))
			f.tools, req.Tools = append(f.tools, offer{fitted, key}), append(req.Tools, fitted.Tool)
		}
	}
	for i, m := range req.Messages {
		req.Messages[i].Calls = slices.Clone(m.Calls)
		for j, c := range m.Calls {
			req.Messages[i].Calls[j].Arguments = renamed(c.Arguments, f.aliasesOf(c.Name))
		}
	}
}

func (f *Fitted) aliasesOf(tool string) map[string]string {
	if i := slices.IndexFunc(f.tools, func(o offer) bool { return o.Name == tool }); i >= 0 {
		return f.tools[i].aliases
	}
	return nil
}

var (
	// toolByIndex matches the path to a tool's definition, as Anthropic, OpenAI and Gemini write it. It does not match a
	// field that the provider adds, such as a mark for the cache.
	toolByIndex = regexp.MustCompile(`(?:tools|function_declarations)[.\[](\d+)\]?(?:\.custom|\.function)?\.(?:input_schema|parameters|description|name)\b`)
	toolByName  = regexp.MustCompile("(?i)(?:schema|parameters) (?:for|of|in) (?:function|tool) ['\"`]?([\\w-]+)")
	aboutSchema = regexp.MustCompile(`(?i)json.?schema|input_schema|invalid schema|schema is invalid|(?:tool|function)(?:'s)? (?:schema|parameters)`)
	// aboutCall matches a complaint about a call that the model made, which may well mention the tool's schema.
	aboutCall = regexp.MustCompile(`(?i)tool.call validation|did not match|failed to call|tool_use_failed`)
)

// toolRemedy returns the remedy if a server has refused the definition of a tool. The tool first gets the plainest
// schema, and is left out if that is refused too.
func (f *Fitted) toolRemedy(failure *model.Error) (_ remedy, found bool) {
	// llama.cpp answers 500 for a schema that it cannot turn into a grammar.
	if !blamesRequest(failure) && !strings.Contains(failure.Message, "schema conversion failed") || aboutCall.MatchString(failure.Message) {
		return remedy{}, false
	}
	isPlain := func(o offer) bool { return o.plain }
	blamed := f.toolsNamedIn(failure.Message)
	switch elaborate := slices.DeleteFunc(slices.Clone(blamed), isPlain); {
	case len(elaborate) > 0:
		return remedyFor(elaborate, plainTools, "the schema of %s is now sent in its description"), true
	case len(blamed) > 0:
		return remedyFor(blamed, noTools, "warning: %s is left out of the model's tools for this session"), true
	}
	found = aboutSchema.MatchString(failure.Message) && slices.ContainsFunc(f.tools, func(o offer) bool { return !o.plain })
	return remedy{model.Mend{Name: allPlain}, "each tool's schema is now sent in its description"}, found
}

func remedyFor(tools []offer, mend, effect string) remedy {
	var keys, names []string
	for _, o := range tools {
		keys, names = append(keys, o.key), append(names, o.Name)
	}
	return remedy{model.Mend{Name: mend, Value: strings.Join(keys, " ")}, fmt.Sprintf(effect, strings.Join(names, ", "))}
}

func (f *Fitted) toolsNamedIn(message string) (named []offer) {
	captures := func(re *regexp.Regexp) (found []string) {
		for _, match := range re.FindAllStringSubmatch(message, -1) {
			found = append(found, match[1])
		}
		return found
	}
	indexes, names := captures(toolByIndex), captures(toolByName)
	for i, o := range f.tools {
		if slices.Contains(indexes, strconv.Itoa(i)) || slices.Contains(names, o.Name) {
			named = append(named, o)
		}
	}
	return named
}
