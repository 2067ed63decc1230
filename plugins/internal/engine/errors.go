package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dop251/goja"
)

const maxFrames = 12

// An Error is a failure of JavaScript code.
type Error struct {
	// Name is the error's name, such as "TypeError". It is empty if the thrown value is not an Error.
	Name    string
	Message string
	// Kind is the thrown value's `kind` property, if that is a string.
	Kind string
	// File and Line are the innermost place in the author's source, if any is known.
	File string
	Line int
	// Stack has a line for each of the author's innermost frames, such as "at run (index.ts:3:9)".
	Stack string

	cause error // cause is the reason for the interrupt, if one stopped the code.
}

// Text returns the error's name and message, without its file and line.
func (e *Error) Text() string {
	if e.Name == "" || e.Message == "" {
		return e.Name + e.Message
	}
	return e.Name + ": " + e.Message
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Text()
	}
	return fmt.Sprintf("%s (%s:%d)", e.Text(), e.File, e.Line)
}

func (e *Error) Unwrap() error { return e.cause }

var framePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\tat (?:(.*?) \()?(.+):(\d+):(\d+)\(\d+\)\)?$`)
})

// locate sets the error's file, line and stack by parsing the text of a goja stack trace. A JavaScript Error
// exposes its stack in no other form.
func (e *Error) locate(stack string) {
	var frames []string
	for _, m := range framePattern().FindAllStringSubmatch(stack, 4*maxFrames) {
		function, file, line, column := m[1], m[2], m[3], m[4]
		if plain, err := url.PathUnescape(file); err == nil { // goja escapes a source map's file name as if it were a URL.
			file = plain
		}
		if strings.HasPrefix(file, "<") || len(frames) == maxFrames {
			continue
		}
		if frames == nil {
			e.File = file
			e.Line, _ = strconv.Atoi(line)
		}
		frames = append(frames, fmt.Sprintf("at %s (%s:%s:%s)", cmp.Or(function, "<anonymous>"), file, line, column))
	}
	e.Stack = strings.Join(frames, "\n")
}

func formatStack(frames []goja.StackFrame) string {
	var b bytes.Buffer
	for _, frame := range frames[:min(len(frames), maxFrames)] {
		b.WriteString("\tat ")
		frame.Write(&b)
		b.WriteByte('\n')
	}
	return b.String()
}

func (e *Engine) callSite() []goja.StackFrame { return e.vm.CaptureCallStack(maxFrames, nil) }

func syntaxError(err error) error {
	var syntax *goja.CompilerSyntaxError
	if !errors.As(err, &syntax) {
		return &Error{Name: "SyntaxError", Message: err.Error()}
	}
	e := &Error{Name: "SyntaxError", Message: syntax.Message}
	if syntax.File != nil {
		at := syntax.File.Position(syntax.Offset)
		e.File, e.Line = at.Filename, at.Line
	}
	return e
}

// explain turns goja's errors, which hold values of the runtime, into ones that can leave the loop.
func (e *Engine) explain(err error) error {
	var (
		interrupted *goja.InterruptedError
		overflow    *goja.StackOverflowError
		thrown      *goja.Exception
	)
	switch {
	case errors.As(err, &interrupted):
		cause := interrupted.Unwrap()
		stopped := &Error{Message: cause.Error(), cause: cause}
		stopped.locate(formatStack(interrupted.Stack()))
		return stopped
	case errors.As(err, &overflow):
		tooDeep := &Error{Name: "RangeError", Message: "Maximum call stack size exceeded"}
		tooDeep.locate(formatStack(overflow.Stack()))
		return tooDeep
	case errors.As(err, &thrown):
		described := e.describe(thrown.Value())
		if described.Line == 0 {
			described.locate(formatStack(thrown.Stack()))
		}
		return described
	}
	return err
}

// describe turns a thrown JavaScript value into an [*Error]. It tolerates a value whose getters throw too.
func (e *Engine) describe(thrown goja.Value) *Error {
	described := &Error{Message: "a value was thrown that cannot be shown"}
	_ = e.guard(func() error { // If a getter throws, the fields that were read so far are kept.
		object, ok := thrown.(*goja.Object)
		text := func(key string) string {
			if v := object.Get(key); v != nil && goja.IsString(v) {
				return v.String()
			}
			return ""
		}
		if ok {
			described.Kind = text("kind")
		}
		if ok && object.ClassName() == "Error" {
			described.Name, described.Message = cmp.Or(text("name"), "Error"), text("message")
			described.locate(text("stack"))
			// The stack of a subclass of Error begins in its constructor, so the recorded place of the throw is
			// used instead.
			if constructor, ok := object.Get("constructor").(*goja.Object); ok && e.lastThrow.is(thrown) && strings.HasPrefix(constructor.String(), "class") {
				described.locate(formatStack(e.lastThrow.site))
			}
		} else {
			described.Message = e.format(thrown)
			if e.lastThrow.is(thrown) {
				described.locate(formatStack(e.lastThrow.site))
			}
		}
		return nil
	})
	return described
}

// errorValue converts err to a JavaScript Error whose stack trace is site. It copies the properties of details, if
// any, onto that Error.
func (e *Engine) errorValue(err error, details goja.Value, site []goja.StackFrame) goja.Value {
	message, kind := err.Error(), ""
	if own := (*Error)(nil); errors.As(err, &own) {
		message, kind = own.Message, own.Kind
	}
	value, err := e.newError(goja.Undefined(), e.vm.ToValue(message), e.vm.ToValue(kind), e.vm.ToValue(formatStack(site)), e.vm.ToValue(details))
	check(err)
	return value
}

// A rejection records a rejected promise that has no handler yet.
type rejection struct {
	order int
	task  *task
	throw
}

func (e *Engine) trackRejection(p *goja.Promise, op goja.PromiseRejectionOperation) {
	if op == goja.PromiseRejectionHandle {
		delete(e.unhandled, p)
		return
	}
	if !e.lastThrow.is(p.Result()) {
		e.noteThrow(p.Result())
	}
	e.rejections++
	e.unhandled[p] = rejection{e.rejections, e.current, e.lastThrow}
}

// takeUnhandled returns the unhandled rejections, oldest first, and forgets them.
func (e *Engine) takeUnhandled() []rejection {
	defer clear(e.unhandled)
	return slices.SortedFunc(maps.Values(e.unhandled), func(a, b rejection) int { return a.order - b.order })
}

func (e *Engine) describeRejection(r rejection) *Error {
	described := e.describe(r.value)
	if described.Line == 0 {
		described.locate(formatStack(r.site))
	}
	return described
}
