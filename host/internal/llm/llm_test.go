package llm

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/sdk"
)

// A try is what the fake provider does in one attempt.
type try func(ctx context.Context, onDelta func(model.Delta)) (*model.Reply, error)

// tries is a provider that runs one try from its list for each attempt, and then repeats the last.
type tries struct {
	list []try
	made int
	sent []model.Request
}

func (p *tries) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	p.made, p.sent = p.made+1, append(p.sent, *req)
	return p.list[min(p.made, len(p.list))-1](ctx, onDelta)
}

func clientOf(list ...try) (*Client, *tries) {
	p := &tries{list: list}
	return &Client{
		Provider: func() (model.Provider, error) { return p, nil },
		Meter:    &Meter{}, StallTimeout: 10 * time.Minute,
		Mask: strings.NewReplacer("hunter2", "[masked]").Replace,
	}, p
}

func give(reply model.Reply) try {
	return func(context.Context, func(model.Delta)) (*model.Reply, error) { return new(reply), nil }
}

func fail(kind model.ErrorKind, after time.Duration) try {
	return func(context.Context, func(model.Delta)) (*model.Reply, error) {
		return nil, &model.Error{Kind: kind, Message: "no, hunter2", RetryAfter: after}
	}
}

// drip returns a try that sends a delta of the given kind before each pause, and then replies.
func drip(kind model.DeltaKind, pauses ...time.Duration) try {
	return func(ctx context.Context, onDelta func(model.Delta)) (*model.Reply, error) {
		for _, pause := range pauses {
			onDelta(model.Delta{Kind: kind})
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return &model.Reply{Text: "ok"}, nil
	}
}

var request = &model.Request{Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: "12345678"}}}}

var aside = &model.Request{Purpose: "summary", Messages: request.Messages}

var unobserved = Observer{OnFailure: func(journal.LLMFailed) {}}

func TestRetry(t *testing.T) {
	const minute, second = time.Minute, time.Second
	ok := give(model.Reply{Text: "ok"})
	for name, tc := range map[string]struct {
		tries    []try
		attempts int
		least    time.Duration // least is the shortest time that the request may take. Random back-off may double it.
		kind     model.ErrorKind
		says     string
	}{
		"transient":          {tries: []try{fail(model.Transient, 0), ok}, attempts: 2, least: second / 4},
		"retry after":        {tries: []try{fail(model.Transient, 40*second), ok}, attempts: 2, least: 40 * second},
		"retry much later":   {tries: []try{fail(model.Transient, time.Hour)}, attempts: 1, kind: model.Transient, says: "a wait of 1h0m0s"},
		"never works":        {tries: []try{fail(model.Transient, 0)}, attempts: 6, least: 7750 * time.Millisecond, kind: model.Transient, says: "[masked] (tried 6 times)"},
		"permanent":          {tries: []try{fail(model.Permanent, 0)}, attempts: 1, kind: model.Permanent, says: "no, [masked]"},
		"too long":           {tries: []try{fail(model.TooLong, 0)}, attempts: 1, kind: model.TooLong},
		"bad replay":         {tries: []try{fail(model.BadReplay, 0)}, attempts: 1, kind: model.BadReplay},
		"aborted once":       {tries: []try{give(model.Reply{Text: "half a", Stop: "abort"}), ok}, attempts: 2, least: second / 4},
		"always aborted":     {tries: []try{give(model.Reply{Text: "half a", Stop: "insufficient_system_resource"})}, attempts: 6, least: 7750 * time.Millisecond, kind: model.Transient, says: "gave up in mid-reply"},
		"empty step":         {tries: []try{give(model.Reply{Text: " \n"})}, attempts: 1},
		"empty refusal":      {tries: []try{give(model.Reply{Stop: model.StopRefusal})}, attempts: 1},
		"only a call":        {tries: []try{give(model.Reply{Calls: []model.Call{{Name: "x"}}})}, attempts: 1},
		"stall in the text":  {tries: []try{drip(model.DeltaText, 11*minute), ok}, attempts: 2, least: 10 * minute},
		"silent over a call": {tries: []try{drip(model.DeltaThinking, 9*minute)}, attempts: 1, least: 9 * minute},
		"slow to begin":      {tries: []try{drip(model.DeltaAlive, 4*minute, 4*minute)}, attempts: 1, least: 8 * minute},
		"slow but steady":    {tries: []try{drip(model.DeltaText, slices.Repeat([]time.Duration{minute}, 9)...)}, attempts: 1, least: 9 * minute},
		"never begins":       {tries: []try{drip(model.DeltaAlive, time.Hour)}, attempts: 6, least: 60 * minute, kind: model.Transient, says: "stalled"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, p := clientOf(tc.tries...)
				began, restarts := time.Now(), 0
				var failures []journal.LLMFailed
				o := Observer{OnFailure: func(e journal.LLMFailed) { failures = append(failures, e) }}
				o.OnDelta = func(d model.Delta) {
					if d.Kind == model.DeltaRestart {
						restarts++
					}
					if d.Kind == model.DeltaAlive || strings.Contains(d.Text, "hunter2") {
						t.Errorf("the caller was shown %+v", d)
					}
				}
				answer, err := c.Complete(t.Context(), request, o)
				checkAttempts(t, failures, answer, p.made, time.Since(began))
				if took := time.Since(began); p.made != tc.attempts || restarts != p.made-1 || took < tc.least || took > 2*tc.least {
					t.Errorf("%d attempts and %d restarts in %v, want %d attempts in %v", p.made, restarts, took, tc.attempts, tc.least)
				}
				failure, failed := errors.AsType[*model.Error](err)
				if (err != nil) != (tc.kind != "") || err != nil && (!failed || failure.Kind != tc.kind || !strings.Contains(err.Error(), tc.says)) {
					t.Errorf("got %v, want kind %q and %q", err, tc.kind, tc.says)
				}
			})
		})
	}
}

// checkAttempts checks that a request's failures and its answer, which may be nil, account for each of
// its attempts and for all of its time.
func checkAttempts(t *testing.T, failures []journal.LLMFailed, answer *Answer, attempts int, took time.Duration) {
	t.Helper()
	reported, sum := len(failures), time.Duration(0)
	if answer != nil {
		reported, sum = reported+1, answer.Took
	}
	for i, f := range failures {
		sum += time.Duration(f.Micros+f.RetryMicros) * time.Microsecond
		if f.Attempt != i+1 || (f.RetryMicros == 0) != (f.Attempt == attempts) || f.Message == "" || strings.Contains(f.Message, "hunter2") {
			t.Errorf("failure %d of %d attempts is %+v", i+1, attempts, f)
		}
	}
	if reported != attempts || (took-sum).Abs() > time.Millisecond {
		t.Errorf("%d attempts in %v were reported, and there were %d in %v", reported, sum, attempts, took)
	}
}

func TestSlowReaderIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p := clientOf(drip(model.DeltaText, time.Second))
		slow := unobserved
		slow.OnDelta = func(model.Delta) { time.Sleep(time.Hour) }
		if _, err := c.Complete(t.Context(), request, slow); err != nil || p.made != 1 {
			t.Errorf("%d attempts: %v", p.made, err)
		}
	})
}

func TestContextEndsAnyWait(t *testing.T) {
	for _, waiting := range []try{fail(model.Transient, time.Minute), drip(model.DeltaText, time.Minute)} {
		synctest.Test(t, func(t *testing.T) {
			c, _ := clientOf(waiting)
			cause, began := errors.New("out of time"), time.Now()
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
			defer cancel()
			if _, err := c.Complete(ctx, request, unobserved); !errors.Is(err, cause) || time.Since(began) != time.Second {
				t.Errorf("got %v after %v", err, time.Since(began))
			}
		})
	}
}

func TestUsageIsEstimatedAndCharged(t *testing.T) {
	c, p := clientOf(give(model.Reply{Text: "a\xffb"}))
	c.Meter.Outer = &Meter{}
	c.Meter.Outer.Reset(10, 2)
	reply, err := c.Complete(t.Context(), request, unobserved)
	if err != nil || reply.Text != "a\uFFFDb" || reply.Usage != (model.Usage{Input: 6, Output: 2}) {
		t.Fatalf("got %+v, %v", reply, err)
	}
	if _, err := c.Complete(t.Context(), request, unobserved); !errors.Is(err, ErrBudget) || p.made != 1 {
		t.Errorf("with the outer budget spent: %v after %d attempts", err, p.made)
	}
}

func TestEmptyRepliesSpendTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p := clientOf(give(model.Reply{Usage: model.Usage{Input: 60}}))
		c.Meter.Reset(100, 0)
		if _, err := c.Complete(t.Context(), aside, unobserved); !errors.Is(err, ErrBudget) || p.made != 2 {
			t.Errorf("%d attempts: %v", p.made, err)
		}
	})
}

func TestMeterIsShared(t *testing.T) {
	var outer Meter
	outer.Reset(50, 0)
	var group sync.WaitGroup
	for range 49 {
		group.Go(func() { (&Meter{Outer: &outer}).Charge(1) })
	}
	group.Wait()
	before := outer.Check()
	outer.Charge(1)
	if after := outer.Check(); before != nil || !errors.Is(after, ErrBudget) {
		t.Errorf("at 49: %v; at 50: %v", before, after)
	}
}

func TestTheStallTimeoutCanBeSet(t *testing.T) {
	for limit, attempts := range map[time.Duration]int{time.Minute: 2, time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			c, p := clientOf(drip(model.DeltaText, 30*time.Minute), give(model.Reply{Text: "ok"}))
			c.StallTimeout = limit
			if _, err := c.Complete(t.Context(), request, unobserved); err != nil || p.made != attempts {
				t.Errorf("with %v: %d attempts, %v", limit, p.made, err)
			}
		})
	}
}

func TestAnEmptyReplyOutsideTheConversationGetsANewMessage(t *testing.T) {
	c, p := clientOf(give(model.Reply{Stop: model.StopEnd}))
	if _, err := c.Complete(t.Context(), aside, unobserved); KindOf(err) != Empty || p.made != 3 {
		t.Fatalf("%d attempts: %v", p.made, err)
	}
	for i, req := range p.sent {
		if len(req.Messages) != i+1 || i > 0 && req.Messages[i].Text != Nudge {
			t.Errorf("attempt %d sent %+v", i+1, req.Messages)
		}
	}
}

func wanting(mend model.Mend) try {
	return func(context.Context, func(model.Delta)) (*model.Reply, error) {
		return nil, &model.Error{Kind: model.Rejected, Message: "no", Mend: mend}
	}
}

func TestAMendIsLoggedAndKeptForItsOwnModel(t *testing.T) {
	mend := model.Mend{Name: "drop", Value: "hunter2"}
	c, p := clientOf(wanting(mend), give(model.Reply{Text: "ok"}))
	var logged []journal.LLMMended
	c.Memory = &Memory{Record: func(e journal.LLMMended) { logged = append(logged, e) }}
	for _, target := range []string{"a", "a", "b"} {
		c.Target = target
		if _, err := c.Complete(t.Context(), request, unobserved); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range []model.Mends{nil, {mend}, {mend}, nil} {
		if !slices.Equal(p.sent[i].Mends, want) {
			t.Errorf("attempt %d carried %v, want %v", i+1, p.sent[i].Mends, want)
		}
	}
	if len(logged) != 1 || logged[0].Value != "[masked]" || logged[0].Target != "a" {
		t.Errorf("the log has %+v", logged)
	}
}

func TestMendingEnds(t *testing.T) {
	var endless []try
	for i := range 2 * maxMends {
		endless = append(endless, wanting(model.Mend{Name: "drop", Value: strings.Repeat("x", i)}))
	}
	for name, tc := range map[string]struct {
		tries            []try
		kind             model.ErrorKind
		attempts, learnt int
	}{
		"a mend that does not help is forgotten": {endless[:1], model.Rejected, 2, 0},
		"mends that run out are kept":            {endless, model.Permanent, maxMends + 1, maxMends},
	} {
		c, p := clientOf(tc.tries...)
		c.Memory = &Memory{Record: func(journal.LLMMended) {}}
		_, err := c.Complete(t.Context(), request, unobserved)
		if learnt := len(c.Memory.of("")); KindOf(err) != tc.kind || p.made != tc.attempts || learnt != tc.learnt {
			t.Errorf("%s: %d attempts and %d mends: %v", name, p.made, learnt, err)
		}
	}
}
