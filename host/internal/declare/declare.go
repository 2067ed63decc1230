// Package declare describes tools to a model as TypeScript declarations.
//
// Schemas and descriptions are untrusted. Their text ends up only inside a comment or a string
// literal, on one line, and the work and the output are bounded whatever they hold.
package declare

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
)

// MaxSize is the most bytes that [Tools] returns.
const MaxSize = 32 << 10

const (
	maxToolComment     = 1 << 10
	maxPropertyComment = 256
)

// A Signature is a tool's TypeScript method, written both with and without the comments on its properties.
type Signature struct{ name, documented, bare string }

// NewSignature makes the signature of a tool from its schemas. output may be nil.
func NewSignature(name string, input, output json.RawMessage) Signature {
	in, out := parse(input), parse(output)
	key, optional := propertyKey(name), "?"
	if len(list(object(in)["required"])) > 0 {
		optional = ""
	}
	method := func(comments bool) string {
		return fmt.Sprintf("%s(input%s: %s): Promise<%s>;", key, optional, typeOf(in, comments, "object"), typeOf(out, comments, "any"))
	}
	return Signature{name: key, documented: method(true), bare: method(false)}
}

// A Tool is a tool as it is declared: its signature and its description.
type Tool struct {
	Signature
	Description string
}

// Tools declares the global `tools`. To stay within [MaxSize] it drops first the comments, then the
// types, and then the last tools.
func Tools(tools []Tool) string {
	var declared string
	for _, member := range []func(Tool) string{
		func(t Tool) string { return comment(t.Description, maxToolComment, "\n  ") + t.documented },
		func(t Tool) string { return t.bare },
		func(t Tool) string { return t.name + "(input?: object): Promise<any>;" },
	} {
		var whole bool
		declared, whole = declaration(tools, member)
		if whole {
			break
		}
	}
	return declared
}

func declaration(tools []Tool, member func(Tool) string) (_ string, whole bool) {
	const closing = 64 // This many bytes are kept free for the text after the last tool.
	var b strings.Builder
	b.WriteString("declare const tools: {\n")
	for i, t := range tools {
		line := "  " + member(t) + "\n"
		if b.Len()+len(line)+closing > MaxSize {
			return fmt.Sprintf("%s  // and %d more\n};", &b, len(tools)-i), false
		}
		b.WriteString(line)
	}
	return b.String() + "};", true
}

// comment wraps untrusted text in a comment that the text cannot close, and appends after. Empty text gives "".
func comment(untrusted string, limit int, after string) string {
	kept := text.Cut(untrusted, limit)
	line := text.Line(strings.Join(strings.Fields(kept), " "))
	if line == "" {
		return ""
	}
	if len(kept) < len(untrusted) {
		line += "…"
	}
	return "/** " + strings.ReplaceAll(line, "*/", `*\/`) + " */" + after
}

var identifier = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`)

func propertyKey(name string) string {
	if identifier.MatchString(name) && name != "new" { // Without quotes, a method named new would declare a constructor.
		return name
	}
	return literal(name)
}

// literal returns the TypeScript literal type of a decoded JSON value.
func literal(value any) string {
	encoded, err := text.JSON(value)
	if err != nil {
		return unknown
	}
	return string(encoded)
}
