package composition

import "encoding/json"

func decodeCheck(v value) Check {
	if call, ok := v.lookup("call"); ok && call.kind == scalarNode {
		v = v.withOwner("check %s", quote(call.text))
	}
	c := Check{Position: v.pos, Args: json.RawMessage(emptyObject)}
	v.fields(fields{
		"call":   func(v value) { c.Call = v.toolName() },
		"args":   func(v value) { c.Args = v.object() },
		"expect": c.Expect.decode,
	}, "call")
	return c
}

func (e *Expect) decode(v value) {
	v.fields(fields{
		"contains":    func(v value) { e.Contains = v.nonEmpty() },
		"notContains": func(v value) { e.NotContains = v.nonEmpty() },
		"errorKind":   func(v value) { e.ErrorKind = v.nonEmpty() },
		"isError":     func(v value) { e.IsError = new(v.boolean()) },
		"equals": func(v value) {
			if s, ok := v.str(); ok {
				e.Equals = &s
			}
		},
	})
	if e.ErrorKind != "" && e.IsError != nil && !*e.IsError {
		v.errorf("no result has an errorKind and isError: false")
	}
}
