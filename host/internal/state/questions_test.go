package state

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/store/pebblestore"
)

func TestQuestionsAreAnsweredOnceAndThenSwept(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := pebblestore.Open(t.TempDir(), pebblestore.Options{Logger: hclog.NewNullLogger()})
	must(err)
	defer db.Close()
	f, ctx, about := &Folder{Store: db}, t.Context(), Subject{Project: "p", Client: "c", Tool: "t", Digest: "d"}
	for id, life := range map[string]time.Duration{"open": time.Hour, "raced": time.Hour, "expired": -time.Second} {
		must(f.AddQuestion(ctx, Question{ID: id, Subject: about, Expires: time.Now().Add(life)}))
	}
	must(db.Apply(ctx, store.Batch{Writes: []store.Write{store.Set(questionPrefix+"newer", []byte(`{"version":2,"expires":0}`))}}))

	var racers sync.WaitGroup
	var winners atomic.Int32
	for range 16 {
		racers.Go(func() {
			if f.AnswerQuestion(ctx, "raced", about, true) == nil {
				winners.Add(1)
			}
		})
	}
	racers.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d answers were accepted", winners.Load())
	}
	elsewhere := about
	elsewhere.Project = "q"
	for id, subject := range map[string]Subject{"expired": about, "open": elsewhere, strings.Repeat("x", store.MaxKey): about} {
		if err := f.AnswerQuestion(ctx, id, subject, true); !errors.Is(err, ErrNoQuestion) {
			t.Errorf("%.10s: got %v", id, err)
		}
	}

	c := &collector{Folder: f, began: time.Now()}
	must(c.sweepQuestions(ctx))
	if c.report.Questions != 2 {
		t.Errorf("%d questions were swept, want the answered one and the expired one", c.report.Questions)
	}
	must(f.AnswerQuestion(ctx, "open", about, true))
	if err := f.AnswerQuestion(ctx, "newer", about, true); err == nil || !strings.Contains(err.Error(), "newer frockhost") {
		t.Errorf("a question of a newer format got %v", err)
	}
}
