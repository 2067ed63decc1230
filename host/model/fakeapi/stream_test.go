package fakeapi_test

import (
	"io"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/fakeapi"
)

// readUntil reads a stream until it has shown marker, and returns what it has read.
func readUntil(t *testing.T, r io.Reader, marker string) (read string) {
	t.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(read, marker); {
		n, err := r.Read(buffer)
		read += string(buffer[:n])
		if err != nil && !strings.Contains(read, marker) {
			t.Fatalf("%v before %q in %s", err, marker, read)
		}
	}
	return read
}

func TestAHeldCallArrivesInPiecesOnlyWhereTheAPIStreamsIt(t *testing.T) {
	reply := fakeapi.Reply{Text: "So", Calls: []model.Call{{Name: "add", Arguments: `[11,22]`}}}
	for _, c := range []struct {
		api      fakeapi.API
		vendor   fakeapi.Vendor
		flag     string
		streamed bool
	}{
		{api: fakeapi.Anthropic},
		{api: fakeapi.Anthropic, flag: `"eager_input_streaming":true,`, streamed: true},
		{api: fakeapi.Chat, streamed: true},
		{api: fakeapi.Chat, vendor: fakeapi.Ollama},
		{api: fakeapi.Responses, streamed: true},
	} {
		s := fakeapi.Start(t, c.api, fakeapi.Script(reply), fakeapi.Options{Vendor: c.vendor})
		hold := s.HoldAfter("11")
		stream := post(t, s, c.api, strings.Replace(first[c.api], `"name"`, c.flag+`"name"`, 1))
		<-hold.Reached()
		var early string
		if c.streamed {
			early = readUntil(t, stream, `"[11"`)
		}
		hold.Release()
		late := text(t, stream)
		if strings.Contains(early, "22]") || !strings.Contains(late, "22]") || !c.streamed && strings.Contains(late, `"[11"`) {
			t.Errorf("%+v: got %s and then %s", c, early, late)
		}
	}
}

func TestRepliesTakeTheVendorsForms(t *testing.T) {
	thought := fakeapi.Reply{Thinking: "Hm", Text: "So"}
	add := func(arguments string) fakeapi.Reply {
		return fakeapi.Reply{Calls: []model.Call{{Name: "add", Arguments: arguments}}}
	}
	for want, c := range map[string]struct {
		api   fakeapi.API
		opts  fakeapi.Options
		reply fakeapi.Reply
	}{
		`"reasoning_content":"Hm"`:     {fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.DeepSeek}, thought},
		`"content":[{"thinking":[`:     {fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.Mistral}, thought},
		`"code":"tool_use_failed"`:     {fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.Groq}, add(`{"n":"one"}`)},
		`"finish_reason":"tool_calls"`: {fakeapi.Chat, fakeapi.Options{Vendor: fakeapi.Groq}, add(`{"n":1}`)},
		`"stop_reason":"max_tokens"`:   {fakeapi.Anthropic, fakeapi.Options{ThinkingTokens: 99}, thought},
		`"type":"signature_delta"`:     {fakeapi.Anthropic, fakeapi.Options{Think: true}, add("")},
		fakeapi.RefusalExplanation:     {fakeapi.Anthropic, fakeapi.Options{}, fakeapi.Reply{Stop: model.StopRefusal}},
	} {
		s := fakeapi.Start(t, c.api, fakeapi.Script(c.reply), c.opts)
		if got := text(t, post(t, s, c.api, first[c.api])); !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}
