package composition

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"
)

const scriptVersion = 1

// A Script is a valid file of replies for the scripted model.
type Script struct {
	// Agents holds replies by the name of a sub-agent. Each sub-agent that is started begins at the first reply
	// of its list.
	Agents map[string][]ScriptedReply
	// Replies are the model's answers to the main agent's steps, in order.
	Replies []ScriptedReply
	// Purposes holds the replies to model requests that are not agent steps, keyed by purpose, such as "summary".
	Purposes map[string][]ScriptedReply
}

// A ScriptedReply is what the model says, or begins to say before it fails.
type ScriptedReply struct {
	Thinking string
	Text     string
	Calls    []ScriptedCall
	// Stop is the reason why the reply ends. If it is empty, the reason depends on whether there are Calls.
	Stop string
	// Error is empty unless the attempt fails, and ErrorKind then says how.
	Error     string
	ErrorKind string
	// Delay is the wait before the first token. Pace is in tokens a second, and zero is instant. Both hold the
	// file's defaults unless the reply sets its own.
	Delay    time.Duration
	Pace     int
	Position Position
}

// A ScriptedCall asks for a tool. Its arguments may be invalid JSON, as those of a real model may be.
type ScriptedCall struct {
	Tool      string
	Arguments string
}

// LoadScript reads the file of replies at path. Every error is an [*Error].
func LoadScript(path string) (*Script, error) {
	data, err := readFile(path, maxFileSize)
	if err == nil {
		data, err = toUTF8(data)
	}
	if err != nil {
		return nil, fileError(path, fmt.Errorf("cannot read the script: %w", err))
	}
	s := &Script{Agents: map[string][]ScriptedReply{}, Purposes: map[string][]ScriptedReply{}}
	if err := decodeYAML(path, filepath.Dir(path), data, s.decode); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Script) decode(root value) {
	if root.kind != mappingNode {
		root.errorf(`expected a mapping with "replies:", found %s`, root.kind)
		return
	}
	if v, ok := root.lookup("version"); ok {
		if n, err := strconv.Atoi(v.text); err == nil && n > scriptVersion {
			v.errorf("the script has version %d, and this frockhost reads only version %d; upgrade frockhost", n, scriptVersion)
			return
		}
	}
	var (
		defaults ScriptedReply
		// Each function decodes one list of replies. They run last, since the default delay and pace may come later
		// in the file.
		lists []func()
	)
	replies := func(v value) []ScriptedReply { return listOf(v, defaults.decode) }
	root.without("x-").fields(fields{
		"version": func(v value) { v.oneOf(strconv.Itoa(scriptVersion)) },
		"pace":    func(v value) { defaults.Pace = decodePace(v) },
		"delay":   func(v value) { defaults.Delay = decodeDelay(v) },
		"replies": func(v value) { lists = append(lists, func() { s.Replies = replies(v) }) },
		"agents": func(v value) {
			v.each(func(key, item value) {
				name := key.name()
				lists = append(lists, func() { s.Agents[name] = replies(item) })
			})
		},
		"purposes": func(v value) {
			v.each(func(key, item value) {
				purpose := key.oneOf("summary", "binding", "verifier")
				lists = append(lists, func() { s.Purposes[purpose] = replies(item) })
			})
		},
	})
	for _, read := range lists {
		read()
	}
}

// decode returns a reply that has r's delay and pace, unless it sets its own.
func (r ScriptedReply) decode(v value) ScriptedReply {
	r.Position = v.pos
	if v.kind == scalarNode {
		r.Text = v.nonEmpty()
		return r
	}
	before := len(v.d.faults)
	v.fields(fields{
		"thinking": func(v value) { r.Thinking, _ = v.str() },
		"text":     func(v value) { r.Text, _ = v.str() },
		"calls":    func(v value) { r.Calls = listOf(v, decodeScriptedCall) },
		"stop":     func(v value) { r.Stop = v.oneOf("end_turn", "tool_use", "max_tokens", "refusal") },
		"error":    r.decodeError,
		"delay":    func(v value) { r.Delay = decodeDelay(v) },
		"pace":     func(v value) { r.Pace = decodePace(v) },
	})
	if len(v.d.faults) == before && r.Text == "" && r.Calls == nil && r.Error == "" && r.Stop != "refusal" {
		v.errorf(`the reply is empty: give it "text", "calls" or "error"`)
	}
	return r
}

func (r *ScriptedReply) decodeError(v value) {
	r.ErrorKind = "transient"
	if v.kind != mappingNode {
		r.Error = v.nonEmpty()
		return
	}
	v.fields(fields{
		"message": func(v value) { r.Error = v.nonEmpty() },
		"kind":    func(v value) { r.ErrorKind = v.oneOf("transient", "too_long", "bad_replay", "permanent") },
	}, "message")
}

func decodeScriptedCall(v value) ScriptedCall {
	c := ScriptedCall{Arguments: emptyObject}
	v.fields(fields{
		"tool": func(v value) { c.Tool = v.nonEmpty() },
		"args": func(v value) {
			if v.kind == scalarNode {
				c.Arguments = v.text
			} else {
				c.Arguments = string(v.objectIn(asWritten)) // Speculation needs the language before the code.
			}
		},
	}, "tool")
	return c
}

func decodePace(v value) int {
	s, ok := v.str()
	if !ok || s == "instant" {
		return 0
	}
	n, valid := parseCount(s)
	if !valid {
		v.errorf("%s is not a number of tokens a second, such as 50, or instant", quote(s))
	}
	return n
}

func decodeDelay(v value) time.Duration {
	if v.text == "0" || v.text == "0s" {
		return 0
	}
	return v.duration()
}
