package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host"
)

// An echo sends a message to another process, and returns the text that comes back.
type echo func(context.Context, message) (string, error)

// A starter starts a process that echoes messages, and returns the function that sends to it. The process runs
// until the lab closes.
type starter func(context.Context, *lab) (echo, error)

// A message is a text to echo, and the JSON arguments that carry it.
type message struct {
	text      string
	arguments json.RawMessage
}

var small = newMessage(200)

func newMessage(size int) message {
	text := strings.Repeat("some text ", size/10+1)[:size]
	return message{text: text, arguments: json.RawMessage(`{"text":"` + text + `"}`)}
}

// through returns an operation that sends m through e, and checks that the same text comes back.
func (m message) through(e echo) operation {
	return func(ctx context.Context) error {
		got, err := e(ctx, m)
		if err == nil && got != m.text {
			return fmt.Errorf("the answer was %.200q", got)
		}
		return err
	}
}

// sentTo starts the two echo processes that a benchmark row compares, frockhost's and its peer's, and returns for
// each an operation that sends it the message m.
func (m message) sentTo(ctx context.Context, l *lab, ours, peer starter) (_, _ operation, err error) {
	a, err := ours(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	b, err := peer(ctx, l)
	return m.through(a), m.through(b), err
}

func pluginEcho(tool string) starter {
	return func(ctx context.Context, l *lab) (echo, error) {
		r, err := l.begin(ctx, nil, "echo")
		return toolEcho(r, tool), err
	}
}

func toolEcho(r *host.Run, tool string) echo {
	return func(ctx context.Context, m message) (string, error) {
		res, err := r.Call(ctx, tool, m.arguments)
		if err != nil {
			return "", err
		}
		return res.Content, nil
	}
}
