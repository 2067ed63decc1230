package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/inflight"
)

// padded replaces each @ in a message with 2 KiB of text, which makes arguments large enough for the intake to
// hold.
func padded(message string) []byte {
	return []byte(strings.ReplaceAll(message, "@", strings.Repeat("x", 2<<10)))
}

// messages maps each sample message to the number of arguments that the intake should hold.
var messages = map[string]int{
	`{"params":{"name":"a","arguments":{"a":"@"}}}`:                      1,
	` { "p\u0061rams" : { "\u0061rguments" : [ "@" ] , "name":"a" } } `:  1,
	`[{"params":{"arguments":"@"}},{},{"params":{"arguments":{"@":1}}}]`: 2,
	`{"params":{"arguments":{"a":"@","a":"\ud800"},"arguments":"@"}}`:    2,
	`{"params":{"arguments":{"params":{"arguments":"@"}}}}`:              1,
	`{"params":{"arguments":{},"_meta":{"arguments":"@"}}}`:              0,
	`{"params":{"name":"arguments","@":1}}`:                              0,
	`{"params":["arguments","@"]}`:                                       0,
	`{"result":{"arguments":"@"},"arguments":"@"}`:                       0,
	`{"result":{"params":{"arguments":"@"}}}`:                            0,
	`"arguments"`: 0,
}

func TestOnlyACallsArgumentsAreHeld(t *testing.T) {
	for message, want := range messages {
		if spans, err := findArguments(padded(message)); err != nil || len(spans) != want {
			t.Errorf("%s: got %v and %v, want %d", message, spans, err, want)
		}
	}
}

func TestAFullEnvelopeIsRefusedAndLeavesNothing(t *testing.T) {
	in := newIntake(inflight.NewPool(t.TempDir()))
	for _, meta := range []string{`"` + strings.Repeat("x", maxEnvelope) + `"`, "[" + strings.Repeat("0,", maxEnvelopeValues) + "0]"} {
		_, _, err := in.receive(bytes.NewReader(padded(`{"params":{"arguments":"@","_meta":` + meta + `}}`)))
		if !errors.Is(err, errFullEnvelope) || len(in.held) > 0 {
			t.Errorf("got %v, and %d arguments are held", err, len(in.held))
		}
	}
}

// FuzzEnvelope checks that putting the held arguments back in place of their labels gives the original
// message.
func FuzzEnvelope(f *testing.F) {
	for message := range messages {
		f.Add(message)
	}
	f.Add(`{"params":{"arguments":"@"}} {}`)
	f.Add(`{"params":{"arguments":"@`)
	pool := inflight.NewPool(f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		in, message := newIntake(pool), padded(text)
		envelope, labels, err := in.open(message)
		if errors.Is(err, errFullEnvelope) {
			return
		}
		if (err == nil) != json.Valid(message) || err == nil && !json.Valid(envelope) {
			t.Fatalf("got %v and the envelope %q", err, envelope)
		} else if err != nil {
			return
		}
		for _, l := range labels {
			arguments, ticket, err := in.claim(t.Context(), pool.SoleClient(), json.RawMessage(l))
			if err != nil {
				t.Fatal(err)
			}
			ticket.Release()
			envelope = bytes.Replace(envelope, []byte(l), arguments, 1)
		}
		if !bytes.Equal(envelope, message) {
			t.Errorf("got %q", envelope)
		}
	})
}
