package waterfall_test

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
)

func TestWindowChangesTheRequestAndNotTheLog(t *testing.T) {
	k := scene{hooks: []hook{
		{event: window, do: "substitute", text: "a secret=>[gone]"},
		{event: window, do: "say", text: "a postscript"},
	}}.play(t)
	k.completed()
	const added = "user: a postscript\n"
	k.asked(untouched[0]+added, strings.ReplaceAll(untouched[1], "a secret", "[gone]")+added)

	if got, want := transcript(k.history), prompt+step1+"assistant: done\n"; got != want {
		t.Errorf("the history is:\n%swant:\n%s", got, want)
	}
	hosttest.Contains(t, k.logged("tool_completed"), "a secret")
	if log := k.logged(""); strings.Contains(log, "[gone]") || strings.Contains(log, "postscript") {
		t.Errorf("the hooks' edits are in the log:\n%s", log)
	}
}

func TestWindowDropsACallWithItsResult(t *testing.T) {
	k := scene{hooks: []hook{{event: window, do: "drop", text: "12"}}}.play(t)
	k.completed()
	k.asked(untouched[0], untouched[0])
}

// picture returns replies that hold what hooks could damage: signed thinking, a number too large for a float, and a
// call whose result has an image.
func picture() []*model.Reply {
	reply := call("c1", "look", `{"id":9007199254740993,"text":"{\"content\":\"Y2F0\",\"attachments\":[{\"mediaType\":\"image/png\",\"data\":\"cGl4ZWxz\"}]}"}`)
	reply.Text, reply.Native = "Peering. ", &model.Native{Provider: "fake", Data: []byte(`{"signature":"sealed"}`)}
	return []*model.Reply{reply, hosttest.Say("done")}
}

func TestWindowKeepsWhatHooksCannotSee(t *testing.T) {
	k := scene{raw: true, replies: picture(), hooks: []hook{
		{event: window, do: "substitute", text: "Peering=>Looking"},
		{event: window, do: "substitute", text: `"cat"=>"dog"`},
		{event: window, do: "event", step: 2},
	}}.play(t)
	k.completed()
	messages := k.steps()[1].Messages
	want := prompt + "assistant: Looking. c1=look" + picture()[0].Calls[0].Arguments + ` [fake {"signature":"sealed"}]` + "\nc1: dog [image/png pixels]\n"
	if got := transcript(messages[:3]); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	seen := messages[3].Text
	hosttest.Contains(t, seen, `"attachments":[{"mediaType":"image/png","data":""}]`)
	if strings.Contains(seen, "sealed") {
		t.Errorf("a hook saw a native block: %s", seen)
	}
}

func TestWindowDropsAttachments(t *testing.T) {
	k := scene{raw: true, replies: picture(), hooks: []hook{{event: window, do: "substitute", text: `"attachments":=>"ignored":`}}}.play(t)
	k.completed()
	if got := transcript(k.steps()[1].Messages[2:]); got != "c1: cat\n" {
		t.Errorf("the model got %q", got)
	}
	hosttest.Contains(t, transcript(k.history), "[image/png pixels]")
}

// If a hook could not pass on a malformed call, a model could write one to make a safeguard fail or be skipped.
func TestWindowTakesWhateverTheModelWrote(t *testing.T) {
	k := scene{
		hooks: []hook{{event: window, do: "say", text: "a postscript", block: true}},
		replies: []*model.Reply{hosttest.Use(
			model.Call{Name: "no such tool!"},
			model.Call{ID: "a b", Name: "read", Arguments: `{"a":1,"a":2}`},
			model.Call{ID: "x", Name: "read", Arguments: `{"a":"\ud800"}`},
			model.Call{ID: "x", Name: "read", Arguments: `[1`},
			model.Call{Name: "read", Arguments: `{"a":` + strings.Repeat("[", 9998) + strings.Repeat("]", 9998) + "}"},
		), hosttest.Say("done")},
	}.play(t)
	k.completed()
	if got := len(k.steps()[1].Messages); got != 8 {
		t.Errorf("the model got %d messages, want the prompt, its own, five results and the hook's", got)
	}
}
