package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
)

func TestAServersFormIsFilledInAtTheTerminal(t *testing.T) {
	const form = `{"message":"Who?\u001b[2J\nAllow this call?","requestedSchema":{"type":"object","required":["name","age"],"properties":{
		"name":{"type":"string","title":"Name"},
		"age":{"type":"integer","minimum":0},
		"news":{"type":"boolean","default":true},
		"size":{"type":"string","oneOf":[{"const":"s","title":"Small"}]},
		"tags":{"type":"array","items":{"type":"string","enum":["a","b"]}}}}}`
	for _, c := range []struct{ params, typed, want string }{
		{form, "y\n\nZoë\nold\n-1\n9007199254740993\n\n\nb, c\nb, a\n", `{"action":"accept","content":{"age":9007199254740993,"name":"Zoë","news":true,"tags":["b","a"]}}`},
		{form, "y\nZoë\n3\nperhaps\nno\ns\n\n", `{"action":"accept","content":{"age":3,"name":"Zoë","news":false,"size":"s"}}`},
		{form, "\n", `{"action":"decline"}`},
		{form, "y\nZoë\n", `{"action":"cancel"}`},
		{`{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`, "y\n", `{"action":"accept","content":{}}`},
		{`{"mode":"url","message":"Sign in.","url":"https://example.com/"}`, "y\n", `{"action":"accept"}`},
	} {
		var screen strings.Builder
		peer := &console{terminal: newTerminal(strings.NewReader(c.typed), cli.NewStream(&screen))}
		got, err := peer.Ask(t.Context(), []host.Message{{Package: "demo", Method: "elicitation/create", Params: []byte(c.params)}})
		if err != nil || string(got[0]) != c.want {
			t.Errorf("%q gives %s, %v after:\n%s", c.typed, got, err, &screen)
		}
		if c.params == form && !strings.HasPrefix(screen.String(), "The server demo asks:\n  > Who?\\x1b[2J\n  > Allow this call?\nAnswer it?") {
			t.Errorf("the terminal shows:\n%s", &screen)
		}
	}
	if _, err := new(console).Ask(t.Context(), []host.Message{{Method: "elicitation/create", Params: []byte(form)}}); err == nil {
		t.Error("a form was answered with no terminal")
	}
}

func TestProgressIsShownSparinglyAndAsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		out := cli.NewStream(&screen)
		peer := &console{show: func(line string) { out.Linef("%s", line) }}
		tell := func(params string) {
			peer.Tell(t.Context(), host.Message{Package: "demo", Method: "notifications/progress", Params: []byte(params)})
		}
		tell(`{"progress":1,"total":4,"message":"a\u001b[2J\nb"}`)
		tell(`{"progress":2,"total":4}`)
		tell(`{"progress":4,"total":4}`)
		time.Sleep(progressEvery)
		tell(`{"progress":7}`)
		const want = "  progress of demo: 25% a\\x1b[2J\\nb\n  progress of demo: 100%\n  progress of demo: 7\n"
		if screen.String() != want {
			t.Errorf("the terminal shows:\n%s", &screen)
		}
	})
}
