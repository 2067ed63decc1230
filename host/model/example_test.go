package model_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// echo is a provider that says the last message back, a word at a time.
type echo struct{}

// newEcho is a [model.Factory]. A program puts it in host.Options.Providers, under the name that
// compositions give as agent.model.provider.
func newEcho(model.Config) (model.Provider, error) { return echo{}, nil }

func (echo) Stream(_ context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	text := req.Messages[len(req.Messages)-1].Text
	if len(text) > 1000 {
		// The error's kind tells the host what to do. For TooLong, it compacts the history and asks again.
		return nil, &model.Error{Kind: model.TooLong, Message: "the message has over 1,000 bytes"}
	}
	for word := range strings.SplitAfterSeq(text, " ") {
		onDelta(model.Delta{Kind: model.DeltaText, Text: word})
	}
	return &model.Reply{Text: text, Stop: model.StopEnd}, nil
}

func ExampleProvider() {
	provider, err := newEcho(model.Config{})
	if err != nil {
		log.Fatal(err)
	}
	req := &model.Request{Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: "Who is there?"}}}}
	reply, err := provider.Stream(context.Background(), req, func(d model.Delta) { fmt.Printf("%q ", d.Text) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Stop)
	// Output: "Who " "is " "there?" end_turn
}
