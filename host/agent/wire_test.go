package agent_test

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/anthropic"
	"github.com/frockhost/frockhost/host/model/fakeapi"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/internal/testplugin"
)

// A wiredSite is a test project whose model is behind real providers.
type wiredSite struct {
	*hosttest.Site
	t testing.TB
}

func newSite(t testing.TB, yaml string, packages ...testplugin.Spec) wiredSite {
	t.Helper()
	return wiredSite{hosttest.New(t, yaml, packages...), t}
}

// WithModel makes m, behind a [wiredModel], the provider "fake" of the hosts that are opened from now on.
func (s wiredSite) WithModel(m model.Provider) *hosttest.Site {
	w := wiredModel{t: s.t, model: m, carrier: fakeapi.All[crc32.ChecksumIEEE([]byte(s.t.Name()))%uint32(len(fakeapi.All))]}
	s.Options.Providers = map[string]model.Factory{"fake": func(model.Config) (model.Provider, error) { return w, nil }}
	return s.Site
}

// A wiredModel puts the real providers and their strict fakes between the agent and a script. It sends every request
// to all three APIs, and fails the test if one refuses. The reply comes back through only one of them, the carrier,
// which the test's name chooses. So the tests cover each API, and run once.
type wiredModel struct {
	t       testing.TB
	model   model.Provider
	carrier fakeapi.API
}

func (w wiredModel) Stream(ctx context.Context, req *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	for _, api := range fakeapi.All {
		if api == w.carrier {
			continue
		}
		if _, err := w.send(ctx, api, req, fakeapi.Script(fakeapi.Reply{Text: "ok"}), func(model.Delta) {}); err != nil && ctx.Err() == nil {
			w.t.Errorf("%s: %v", api, err)
		}
	}
	behind := &backstage{ctx: ctx, req: req, model: w.model}
	reply, err := w.send(ctx, w.carrier, req, behind, onDelta)
	switch {
	case behind.bypassed:
		return behind.reply, behind.err
	case err != nil:
		return nil, err
	}
	// The tests count on the model's own usage, even if it is zero, and on its native data.
	reply.Usage, reply.Native = behind.reply.Usage, behind.reply.Native
	return reply, nil
}

// send passes req through an API's provider to a fake of its own, with m behind it.
func (w wiredModel) send(ctx context.Context, api fakeapi.API, req *model.Request, m model.Provider, onDelta func(model.Delta)) (*model.Reply, error) {
	var scope exchange
	fake := fakeapi.Start(&scope, api, m, fakeapi.Options{})
	defer func() {
		scope.end()
		for _, refusal := range fake.Refusals() {
			w.t.Errorf("the fake of %s refused turn %d: %v", api, req.Turn, refusal)
		}
	}()
	factory, config := anthropic.New, model.Config{Name: "x", BaseURL: fake.URL}
	if api != fakeapi.Anthropic {
		factory, config.API = openai.New, string(api)
	}
	provider, err := factory(config)
	if err != nil {
		return nil, err
	}
	return provider.Stream(ctx, req, onDelta)
}

// An exchange is the lifetime of a fake that serves one request.
type exchange struct{ end func() }

func (e *exchange) Cleanup(end func()) { e.end = end }

// A backstage is the model behind the carrier's fake. It gives the scripted model the agent's own request and context,
// since no API carries a request's turn, agent or purpose.
type backstage struct {
	ctx   context.Context
	req   *model.Request
	model model.Provider

	reply *model.Reply
	err   error
	// bypassed says that the agent must get reply and err as they are, since no API could carry them.
	bypassed bool
}

func (b *backstage) Stream(_ context.Context, _ *model.Request, onDelta func(model.Delta)) (*model.Reply, error) {
	b.reply, b.err = b.model.Stream(b.ctx, b.req, func(d model.Delta) {
		if portableText(d.Text) {
			onDelta(d)
		}
	})
	b.bypassed = b.err != nil || !portable(b.reply)
	if b.bypassed {
		return hosttest.Say(""), nil
	}
	return b.reply, nil
}

func portableText(s string) bool { return len(s) < 1<<20 && utf8.ValidString(s) }

// portable reports whether every API can carry a reply unchanged. Some tests give the agent worse replies than that.
func portable(r *model.Reply) bool {
	return portableText(r.Text) && r.Details == "" && !slices.ContainsFunc(r.Calls, func(c model.Call) bool {
		return c.CutOff || !portableText(c.ID+" "+c.Name+" "+c.Arguments) || c.Arguments != "" && !json.Valid([]byte(c.Arguments))
	})
}
