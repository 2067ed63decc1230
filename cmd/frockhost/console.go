package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host"
)

// progressEvery is the least time between two lines of progress, unless the second says that the work is done.
const progressEvery = time.Second

// A console is the [host.Peer] of the commands call, run and resume. It shows progress, puts wrapped servers'
// questions to the person, and lets those servers sample the composition's model.
type console struct {
	// show prints a line of progress. It is nil if standard error is not a terminal, since a log is better without.
	show func(line string)

	mu       sync.Mutex
	terminal *terminal // terminal is nil if there is nobody to ask.
	shownAt  time.Time
}

func (a *app) newConsole(t *terminal) *console {
	c := &console{terminal: t}
	if a.stderr.IsTerminal() {
		c.show = func(line string) { a.stderr.Linef("%s", line) }
	}
	return c
}

// client returns the console as a client. It has no id, so it takes over the processes that were mounted.
func (c *console) client() *host.Client {
	capabilities := `{"sampling":{}}`
	if c.asker() != nil {
		capabilities = `{"sampling":{},"elicitation":{"form":{},"url":{}}}`
	}
	return &host.Client{Capabilities: json.RawMessage(capabilities), Peer: c}
}

func (c *console) asker() *terminal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.terminal
}

func (c *console) setAsker(t *terminal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terminal = t
}

// approve is the Approve of a console that has a terminal.
func (c *console) approve(ctx context.Context, ask host.Approval) (bool, error) {
	return c.asker().approve(ctx, ask)
}

// Tell shows progress under its package's name, so that it cannot pass for the host's words. Nothing is shown while
// a question is open, since it would break into the answer.
func (c *console) Tell(_ context.Context, m host.Message) {
	var p struct {
		Progress, Total float64
		Message         string
	}
	if c.show == nil || m.Method != "notifications/progress" || json.Unmarshal(m.Params, &p) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	done := p.Total > 0 && p.Progress >= p.Total
	if c.terminal != nil && c.terminal.busy() || !done && time.Since(c.shownAt) < progressEvery {
		return
	}
	c.shownAt = time.Now()
	line := strings.TrimSpace(p.Message)
	if p.Total > 0 {
		line = strings.TrimSpace(fmt.Sprintf("%.0f%% %s", 100*p.Progress/p.Total, line))
	} else if line == "" {
		line = strconv.FormatFloat(p.Progress, 'g', -1, 64)
	}
	c.show(fmt.Sprintf("  progress of %s: %.200s", m.Package, line))
}

// Ask answers a wrapped server's requests, one after the other.
func (c *console) Ask(ctx context.Context, requests []host.Message) (answers []json.RawMessage, err error) {
	answers = make([]json.RawMessage, len(requests))
	for i, m := range requests {
		switch t := c.asker(); {
		case m.Method == "sampling/createMessage":
			answers[i], err = host.Sample(ctx, m)
		case m.Method != "elicitation/create":
			err = fmt.Errorf("frockhost cannot answer %s without an MCP client", m.Method)
		case t == nil:
			err = errors.New("there is no terminal at which to ask")
		default:
			answers[i], err = t.elicit(ctx, m)
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}
