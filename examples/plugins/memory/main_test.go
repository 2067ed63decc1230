package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

func start(t *testing.T, store *sdktest.Store) *sdktest.Host {
	return sdktest.New(t, newPlugin(), &sdktest.Options{Bindings: []sdktest.Binding{store}})
}

func recalled(t *testing.T, h *sdktest.Host, in recallInput) string {
	t.Helper()
	var out recallOutput
	if res := h.Call("recall", in); json.Unmarshal([]byte(res.Content), &out) != nil {
		t.Fatalf("recall: %+v", res)
	}
	var all strings.Builder
	for _, n := range out.Notes {
		fmt.Fprintf(&all, "%s=%s;", n.Topic, n.Text)
	}
	return fmt.Sprint(all.String(), out.More)
}

func TestNotesOutliveTheProcess(t *testing.T) {
	store := &sdktest.Store{}
	h := start(t, store)
	h.Call("remember", rememberInput{Topic: "Deploys", Text: "Never on Friday."})
	h.Call("remember", rememberInput{Topic: " deploys", Text: "Ask first."})
	h.Call("remember", rememberInput{Topic: "café", Text: "Tea."})
	h.Call("remember", rememberInput{Topic: "CAFÉ", Text: "After a deploy.", Replace: true})

	h = start(t, store)
	for in, want := range map[recallInput]string{
		{Query: "Deploy?"}:          "deploys=Never on Friday.\nAsk first.;café=After a deploy.;0",
		{Query: "deploy", Limit: 1}: "deploys=Never on Friday.\nAsk first.;1",
		{Query: "tea"}:              "0",
	} {
		if got := recalled(t, h, in); got != want {
			t.Errorf("%+v: got %q, want %q", in, got, want)
		}
	}
	h.Call("forget", forgetInput{Topic: "DEPLOYS"})
	if got := recalled(t, h, recallInput{}); got != "café=After a deploy.;0" {
		t.Errorf("after forgetting: %q", got)
	}
}

func TestNoNoteIsLostToAnother(t *testing.T) {
	h := start(t, &sdktest.Store{})
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { h.Call("remember", rememberInput{Topic: "t", Text: "x"}) })
	}
	wg.Wait()
	if got := recalled(t, h, recallInput{}); strings.Count(got, "x") != 20 {
		t.Errorf("got %q, want 20 lines", got)
	}
}

func TestRefusals(t *testing.T) {
	h := start(t, &sdktest.Store{})
	for want, in := range map[string]rememberInput{
		"needs a topic": {Topic: " ", Text: "x"},
		"over 8 KiB":    {Topic: "t", Text: strings.Repeat("x", maxText+1)},
	} {
		if res := h.Call("remember", in); !res.IsError || !strings.Contains(res.Content, want) {
			t.Errorf("got %+v, want an error with %q", res, want)
		}
	}
	if res := sdktest.New(t, newPlugin(), nil).Call("recall", nil); !res.IsError {
		t.Errorf("with no store: got %+v, want an error", res)
	}
}
