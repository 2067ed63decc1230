package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/internal/wire"
)

// An adviser knows what a server's confinement has refused it. [program.Process] documents the methods.
type adviser interface {
	Observe(hints string) program.Mark
	Advice(context.Context, program.Failure) string
}

// noAdviser is the adviser of a remote server, which the host does not confine.
type noAdviser struct{}

func (noAdviser) Observe(string) program.Mark                    { return 0 }
func (noAdviser) Advice(context.Context, program.Failure) string { return "" }

// advise adds to the result of a call that began at since what the server was refused, if the result is an error. res
// is nil if the call got no answer.
func (a *adapter) advise(c *call, asked *wire.ToolCall, res *wire.ToolResult, since program.Mark) {
	arguments := string(asked.GetArguments())
	if !res.GetIsError() {
		a.adviser.Observe(arguments)
		return
	}
	failure := advice.Failure{Text: string(res.GetContent()), Tool: asked.GetName(), Arguments: arguments}
	for _, t := range a.config.Manifest.Tools {
		failure.ReadOnly = failure.ReadOnly || t.Name == failure.Tool && t.ReadOnly
	}
	addAdvice(res, a.adviser.Advice(c.ctx, program.Failure{Failure: failure, Since: since, Shared: a.shared()}))
}

// addAdvice adds the host's advice, if there is any, to both forms of a failed result. Content that is JSON stays so.
func addAdvice(res *wire.ToolResult, advice string) {
	switch {
	case advice == "":
		return
	case res.GetIsJson():
		res.Attachments = append(res.Attachments, &wire.Attachment{MediaType: "text/plain", Data: []byte(advice)})
	default:
		res.Content = append(res.Content, "\n"+advice...)
	}
	o := objectOf(res.GetMcp())
	if refusal := objectOf(o.get("error")); refusal != nil {
		res.Mcp = o.with("error", refusal.with("message", quote(stringOf(refusal.get("message"))+"\n"+advice)).encode()).encode()
	} else if o != nil {
		block := object{{"type", quote("text")}, {"text", quote(advice)}}.encode()
		res.Mcp = o.with("content", encodeArray(append(elementsOf(o.get("content")), block))).encode()
	}
}

// StartAdvice returns, a line each, the advice for a server that has failed to start with err.
func (s *Server) StartAdvice(err error) []string {
	failure := advice.Failure{Text: strings.Join(append(s.Tail(), err.Error()), "\n")}
	// The start's own context may be what has ended. Advice waits for nothing without a limit of its own.
	return strings.FieldsFunc(s.Advice(context.Background(), program.Failure{Failure: failure, Starting: true}), func(r rune) bool { return r == '\n' })
}

// explainCrash returns why the server ended. If it failed by itself once it was serving, as a program does that handles
// no error, the advice on its last output follows. That output may be about any client's call.
func (s *Server) explainCrash() error {
	err := s.Process.Err()
	select {
	case <-s.started:
	default:
		return err
	}
	if exit, ok := errors.AsType[*program.ExitError](err); !ok || exit.Code == 0 || s.shared() {
		return err
	}
	lines := s.Advice(context.Background(), program.Failure{Failure: advice.Failure{Text: strings.Join(s.Tail(), "\n")}})
	if lines == "" {
		return err
	}
	// Callers go on with the error's last line, which must therefore not be one that is to be pasted.
	return fmt.Errorf("%w\n%s\nThe server will be started again", err, lines)
}
