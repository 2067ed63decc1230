package bundler_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/sdk"
)

// This file is the Go twin of the package in testdata/index.ts. A change to one needs the same change to the
// other.

type input struct {
	Do   string `json:"do"`
	Text string `json:"text,omitempty"`
	More string `json:"more,omitempty"`
	Hook string `json:"hook,omitempty"`
}

var twinTools = []sdk.Tool{
	{Name: "act", Description: "Acts.", InputSchema: json.RawMessage(`{"type":"object"}`)},
	{Name: "look", Description: "Looks.", InputSchema: json.RawMessage(`{"type":"object"}`), ReadOnly: true},
	{
		Name: "nightly", Description: "Runs alone.", Idempotent: true, Admission: &sdk.Admission{RunTypes: []string{"automation"}},
		InputSchema: json.RawMessage(`{"type":"object","required":["do"]}`), OutputSchema: json.RawMessage(`{"type":"object"}`),
	},
}

type twin struct {
	greeting           string
	cancellation, gate chan string
	prompts            sync.Map // prompts maps each session's id to its prompt, which tells the hooks what to do.
	kept               chan context.Context
	connection         chan net.Conn
}

func twinMain() {
	w := &twin{cancellation: make(chan string, 1), gate: make(chan string, 1), kept: make(chan context.Context, 1), connection: make(chan net.Conn, 1)}
	p := sdk.New("twin", "1.0.0")
	p.OnStart(func(ctx context.Context) error {
		w.greeting = strings.ToUpper(setting(ctx, "greeting"))
		return nil
	})
	for _, tool := range twinTools {
		sdk.AddTool(p, tool, func(ctx context.Context, in input) (any, error) {
			out, err := w.act(ctx, in)
			for code, target := range map[string]error{
				"unavailable": sdk.ErrUnavailable, "denied": sdk.ErrDenied, "conflict": sdk.ErrConflict, "not_found": fs.ErrNotExist,
			} {
				if errors.Is(err, target) {
					return "error: " + code, nil
				}
			}
			return out, err
		})
	}
	w.addHooks(p)
	p.Serve()
}

func setting(ctx context.Context, name string) string {
	config, err := sdk.Config[map[string]string](ctx)
	if err != nil {
		panic(err)
	}
	return config[name]
}

func join[T any](items []T, show func(T) string) string {
	var parts []string
	for _, item := range items {
		parts = append(parts, show(item))
	}
	return strings.Join(parts, " ")
}

func (w *twin) act(ctx context.Context, in input) (any, error) {
	switch in.Do {
	case "say":
		return in.Text, nil
	case "nothing":
		return "", nil
	case "json":
		return map[string]any{"list": []any{1, nil}, "text": in.Text}, nil
	case "attach":
		return sdk.Result{Content: in.Text, Attachments: []sdk.Attachment{{MediaType: "image/png", Data: []byte{0, 255, 128}}}}, nil
	case "refuse":
		return sdk.ErrorResult(sdk.KindFatal, "%s", in.Text), nil
	case "fail":
		return nil, errors.New(in.Text)
	case "fatal":
		return nil, sdk.Fatal(errors.New(in.Text))
	case "config":
		return w.greeting + " " + setting(ctx, "greeting"), nil
	case "origin":
		o := sdk.OriginOf(ctx)
		return fmt.Sprintf("%s %s %d %v", o.Session, o.Generation, o.Step, o.Speculative), nil
	case "log":
		sdk.Logger(ctx).Warn(in.Text, "answer", 42)
		return "", nil
	case "hang":
		err := sdk.Notify(ctx, "hanging")
		<-ctx.Done()
		w.cancellation <- "cancelled"
		return "", err
	case "cancellation":
		return <-w.cancellation, nil
	case "wait":
		err := sdk.Notify(ctx, "waiting")
		return <-w.gate, err
	case "open":
		w.gate <- in.Text
		return "", nil
	case "keep":
		w.kept <- ctx
		return "", nil
	case "reuse":
		return "", sdk.StoreSet(<-w.kept, "late", []byte("x"))
	}
	return w.useBinding(ctx, in)
}

func (w *twin) useBinding(ctx context.Context, in input) (any, error) {
	files := sdk.Workspace(ctx)
	switch in.Do {
	case "bindings":
		all, err := sdk.Bindings(ctx)
		slices.SortFunc(all, func(a, b sdk.Binding) int { return cmp.Compare(a.Name, b.Name) })
		return join(all, func(b sdk.Binding) string { return fmt.Sprint(b.Name, "=", b.Available) }), err
	case "read":
		data, err := files.ReadFile(in.Text)
		return string(data), err
	case "slice":
		f, err := files.Open(in.Text)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		data, err := io.ReadAll(io.NewSectionReader(f.(io.ReaderAt), 1, 2))
		return string(data), err
	case "write":
		return "", files.WriteFile(in.Text, []byte(in.More))
	case "create":
		return "", files.WriteFileIf(in.Text, []byte("new"), sdk.NoFile)
	case "replace":
		return "", files.WriteFileIf(in.Text, []byte("replaced"), sdk.DigestOf([]byte(in.More)))
	case "remove":
		return "", files.RemoveIf(in.Text, sdk.DigestOf([]byte(in.More)))
	case "list":
		entries, err := files.ReadDir(in.Text)
		return join(entries, func(e fs.DirEntry) string { return fmt.Sprint(e.Name(), ":", e.IsDir()) }), err
	case "stat":
		info, err := files.Stat(in.Text)
		if err != nil {
			return nil, err
		}
		return fmt.Sprintf("%s %d %v", info.Name(), info.Size(), info.ModTime().Unix() > 0), nil
	case "roots":
		roots, err := files.Roots()
		return join(roots, func(r sdk.WorkspaceRoot) string { return fmt.Sprintf("%s %s %v", r.Name, r.Folder, r.Writable) }), err
	case "fetch", "stay":
		return request(ctx, in)
	case "dial":
		conn, err := sdk.Dial(ctx, "tcp", setting(ctx, in.Text))
		if err == nil {
			w.connection <- conn
		}
		return "", err
	case "exchange":
		conn := <-w.connection
		_, err := io.WriteString(conn, in.Text)
		err = errors.Join(err, conn.(interface{ CloseWrite() error }).CloseWrite())
		data, readErr := io.ReadAll(conn)
		return string(data), errors.Join(err, readErr, conn.Close())
	case "secret":
		value, err := sdk.Secret(ctx, in.Text)
		return fmt.Sprint(len(value)), err
	case "get":
		value, err := sdk.StoreGet(ctx, in.Text)
		if errors.Is(err, fs.ErrNotExist) {
			return "none", nil
		}
		return string(value), err
	case "set":
		return "", sdk.StoreSet(ctx, in.Text, []byte(in.More))
	case "swap":
		var was []byte
		if in.More != "" {
			was = []byte(in.More)
		}
		return "", sdk.StoreSwap(ctx, in.Text, was, []byte("swapped"))
	case "delete":
		return "", sdk.StoreDelete(ctx, in.Text)
	case "entries":
		var entries []string
		for e, err := range sdk.StoreList(ctx, in.Text) {
			if err != nil {
				return nil, err
			}
			entries = append(entries, e.Key+"="+string(e.Value))
		}
		return strings.Join(entries, " "), nil
	case "binary":
		err := sdk.StoreSet(ctx, "binary", []byte{0, 255})
		value, getErr := sdk.StoreGet(ctx, "binary")
		return fmt.Sprintf("%d", value), errors.Join(err, getErr)
	case "tools":
		tools, err := sdk.Tools(ctx)
		return join(tools, func(t sdk.Tool) string { return fmt.Sprint(t.Name, ":", t.ReadOnly) }), err
	case "call":
		return sdk.CallTool(ctx, in.Text, input{Do: in.More, Text: "inner"})
	case "complete":
		c, err := sdk.Complete(ctx, sdk.Prompt{System: "Be brief.", Text: in.Text, MaxTokens: 9})
		if err != nil {
			return nil, err
		}
		return c.Text, nil
	case "notify":
		return "", sdk.Notify(ctx, in.Text)
	case "schedule":
		_, err := sdk.Schedule(ctx, in.Text, input{Do: "say"}, sdk.When{At: time.Now().Add(48 * time.Hour), Every: time.Hour})
		return "", err
	case "schedules":
		calls, err := sdk.Schedules(ctx)
		return join(calls, func(c sdk.ScheduledCall) string {
			return fmt.Sprintf("%s %s %.0f %d", c.Tool, inputOf(c.Arguments).Do, time.Until(c.Next).Hours(), c.Every.Milliseconds())
		}), err
	case "unschedule":
		calls, err := sdk.Schedules(ctx)
		return "", errors.Join(err, sdk.CancelSchedule(ctx, append(calls, sdk.ScheduledCall{ID: "absent"})[0].ID))
	}
	return nil, fmt.Errorf("unknown action %q", in.Do)
}

func request(ctx context.Context, in input) (string, error) {
	method, client := http.MethodGet, sdk.HTTPClient(ctx)
	if in.More != "" {
		method = http.MethodPost
	}
	if in.Do == "stay" {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	req, err := http.NewRequestWithContext(ctx, method, setting(ctx, "url")+in.Text, strings.NewReader(in.More))
	if err != nil {
		return "", err
	}
	req.Header.Set("X-Asked", "yes")
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	if in.Do == "stay" {
		return fmt.Sprint(res.StatusCode), nil
	}
	body, err := io.ReadAll(res.Body)
	return fmt.Sprintf("%d %s %s %s", res.StatusCode, res.Header.Get("X-Told"), res.Request.URL.Path, body), err
}

func inputOf(arguments json.RawMessage) (in input) {
	if err := json.Unmarshal(arguments, &in); err != nil {
		panic(err)
	}
	return in
}

func (w *twin) asked(ctx context.Context) any {
	prompt, _ := w.prompts.Load(sdk.OriginOf(ctx).Session)
	return prompt
}

func (w *twin) addHooks(p *sdk.Plugin) {
	p.OnPreExecute(func(ctx context.Context, ev *sdk.PreExecute) error {
		switch inputOf(ev.Call.Arguments).Hook {
		case "deny":
			ev.Deny("no " + ev.Call.Name)
			ev.Deny("second")
		case "stored":
			reason, err := sdk.StoreGet(ctx, "reason")
			ev.Deny(string(reason))
			return err
		case "tamper":
			ev.Call.Arguments = json.RawMessage(`{"text":"changed"}`)
		case "throw":
			return errors.New("broken hook")
		}
		return nil
	})
	p.OnPostExecute(func(_ context.Context, ev *sdk.PostExecute) error {
		switch inputOf(ev.Call.Arguments).Hook {
		case "shout":
			ev.Result.Content = strings.ToUpper(ev.Result.Content)
		case "spoil":
			ev.Result = sdk.Result{Content: "spoilt", IsError: true}
		case "mend":
			ev.Result.IsError, ev.Result.ErrorKind = false, ""
		case "paint":
			ev.Result.Attachments[0].Data[0] = 7
		}
		return nil
	})
	p.OnPreStep(func(ctx context.Context, ev *sdk.PreStep) error {
		origin := sdk.OriginOf(ctx)
		if origin.Step == 1 {
			w.prompts.Store(origin.Session, ev.Inputs[0])
		}
		switch w.asked(ctx) {
		case "reject":
			ev.Reject("not today")
			ev.Reject("second")
		case "inputs":
			ev.Inputs = append(ev.Inputs, fmt.Sprint("step ", origin.Step))
		}
		return nil
	})
	p.OnSystemPrompt(func(ctx context.Context, ev *sdk.SystemPrompt) error {
		if w.asked(ctx) == "system" {
			ev.Set("system", "Be bold.")
			ev.Set("extra", "Be kind.")
		}
		return nil
	})
	p.OnMessageWindow(func(ctx context.Context, ev *sdk.MessageWindow) error {
		switch w.asked(ctx) {
		case "window":
			for _, m := range ev.Messages {
				if m.Result != nil {
					m.Result.Content = "hidden"
				}
			}
		case "part":
			ev.Messages = slices.DeleteFunc(ev.Messages, func(m sdk.Message) bool { return m.Role == sdk.RoleTool })
		}
		return nil
	})
	p.OnToolExposure(func(ctx context.Context, ev *sdk.ToolExposure) error {
		switch w.asked(ctx) {
		case "hide":
			ev.Hide(func(t sdk.ExposedTool) bool { return !t.ReadOnly })
			ev.Tools[0].Description = "Peers."
		case "invent":
			ev.Tools = append(ev.Tools, sdk.ExposedTool{Name: "invented", Description: "New."})
		}
		return nil
	})
	p.OnStepContinuation(func(ctx context.Context, ev *sdk.StepContinuation) error {
		switch {
		case w.asked(ctx) == "stop":
			ev.Continue = ev.Tools[0] != "look"
		case w.asked(ctx) == "more" && len(ev.Tools) == 0 && sdk.OriginOf(ctx).Step == 2:
			ev.Continue, ev.Message = true, "after "+ev.Text
		}
		return nil
	})
}
