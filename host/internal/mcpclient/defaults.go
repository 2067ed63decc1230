package mcpclient

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// withDefaults completes the answer to a form with the defaults of the fields that it leaves out. MCP expects that
// of a client, and the client at the far end may speak a revision that knows no defaults.
func withDefaults(params, result jsontext.Value) jsontext.Value {
	answer := objectOf(result)
	given := objectOf(answer.get("content"))
	if stringOf(answer.get("action")) != "accept" {
		return result
	}
	var added object
	for _, field := range objectOf(objectOf(objectOf(params).get("requestedSchema")).get("properties")) {
		value := objectOf(field.value).get("default")
		if value != nil && !slices.ContainsFunc(given, func(m member) bool { return m.name == field.name }) {
			added = append(added, member{field.name, value})
		}
	}
	if added == nil {
		return result
	}
	return answer.with("content", append(given, added...).encode()).encode()
}
