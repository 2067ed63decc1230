package pack

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"
)

// diffJSON returns a line for each place under path where two canonical JSON documents differ. A nil document
// stands for a value that is absent.
func diffJSON(path string, locked, now json.RawMessage) []string {
	switch {
	case bytes.Equal(locked, now):
		return nil
	case locked == nil:
		return []string{path + ": added " + excerpt(now, 0)}
	case now == nil:
		return []string{path + ": removed " + excerpt(locked, 0)}
	}
	before, after := members(path, locked), members(path, now)
	if before == nil || after == nil {
		same := 0
		for same < min(len(locked), len(now)) && locked[same] == now[same] {
			same++
		}
		return []string{change(path, excerpt(locked, same), excerpt(now, same))}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var changes []string
	for _, name := range slices.Compact(names) {
		below := name
		if path != "" {
			below = path + "." + name
		}
		changes = append(changes, diffJSON(below, before[name], after[name])...)
	}
	if len(changes) == 0 {
		return []string{path + ": the order changed"}
	}
	return changes
}

// members returns an object's members, or the manifest's tools by name. For any
// other value it returns nil.
func members(path string, value json.RawMessage) map[string]json.RawMessage {
	var byName map[string]json.RawMessage
	if json.Unmarshal(value, &byName) == nil {
		return byName
	}
	var tools []json.RawMessage
	if path != "tools" || json.Unmarshal(value, &tools) != nil {
		return nil
	}
	byName = make(map[string]json.RawMessage, len(tools))
	for _, tool := range tools {
		var head struct {
			Name string `json:"name"`
		}
		if json.Unmarshal(tool, &head) != nil {
			return nil
		}
		byName[head.Name] = tool
	}
	return byName
}

// excerpt returns a part of value that shows the byte at offset, so that words
// slipped in at the end of a long description are seen.
func excerpt(value []byte, offset int) string {
	const width, lead = 160, 30
	if len(value) <= width || offset <= lead {
		return shorten(string(value), width)
	}
	start := offset - lead
	for start > 0 && !utf8.RuneStart(value[start]) {
		start--
	}
	return "…" + shorten(string(value[start:]), width)
}
