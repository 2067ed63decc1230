package main

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A rule denies the calls that meet all of its conditions. frock.json describes each field.
type rule struct {
	Tool     string `json:"tool"`
	Argument string `json:"argument"`
	Pattern  string `json:"pattern"`
	Reason   string `json:"reason"`

	pattern *regexp.Regexp // pattern is nil for a rule that denies a tool whatever its arguments.
}

// compile checks the rule and fills in its defaults.
func (r *rule) compile() (err error) {
	r.Tool = cmp.Or(r.Tool, "*")
	if _, err := path.Match(r.Tool, ""); err != nil {
		return fmt.Errorf("tool %q: %w", r.Tool, err)
	}
	if r.Pattern == "" {
		r.Reason = cmp.Or(r.Reason, "this tool is not allowed")
		return nil
	}
	r.Reason = cmp.Or(r.Reason, cmp.Or(r.Argument, "an argument")+" matches "+r.Pattern)
	r.pattern, err = regexp.Compile(r.Pattern)
	return err
}

func (r *rule) matches(tool string, arguments any) bool {
	if ok, _ := path.Match(r.Tool, tool); !ok { // Match cannot fail, because compile has checked the tool's pattern.
		return false
	}
	return r.pattern == nil || r.search(arguments, r.Argument == "")
}

// search looks for the pattern in the strings and keys of v. Only text within the argument that the rule
// names counts, and inside says whether v lies within that argument.
func (r *rule) search(v any, inside bool) bool {
	switch v := v.(type) {
	case string:
		return inside && r.pattern.MatchString(v)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return r.search(item, inside) })
	case map[string]any:
		for key, value := range v {
			// A tool written in Go reads "PATH" as "path", so the argument's name is compared in either case.
			if r.search(key, inside) || r.search(value, inside || strings.EqualFold(key, r.Argument)) {
				return true
			}
		}
	}
	return false
}
