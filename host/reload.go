package host

import (
	"context"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
)

// Reload reads the composition and its lock again, and gives new runs what they say. Only packages
// that changed are restarted, and if none did, nothing happens. ctx bounds the mount.
//
// Runs stay on their generation, but what the file takes away is gone for them too before anything is
// built or mounted. A new or changed blocking hook ends them with [ErrSuperseded].
//
// The error says that the host is not serving what the file says. After a [*composition.Error] it keeps
// the last valid file. After a [*MountError] it falls back under [Options.FallBack], and otherwise
// keeps its generation; either way, it serves nothing sooner than go without a blocking hook.
func (h *Host) Reload(ctx context.Context) error {
	ctx, cancel := h.within(ctx)
	defer cancel()
	loaded := readInputs(h.path)
	if err := h.readFile(); err != nil {
		return err
	}
	select {
	case h.mounting <- struct{}{}:
		defer func() { <-h.mounting }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := context.Cause(h.life); err != nil {
		return err
	}

	h.site.file = h.site.authority.Load().file
	serving := h.gen // which only the holder of the token changes
	l, err := h.site.launch(ctx, OriginReload, serving)
	if err != nil {
		return err
	}
	if l.gen == nil && serving != nil && !h.site.opts.FallBack && l.guardedBy(serving) {
		serving.retain()
		l.gen = serving
	}
	h.install(l, loaded)
	if len(l.failures) > 0 {
		return &MountError{Failures: l.failures}
	}
	return nil
}

// Problem says why the host is not serving what the composition and its lock say, on lines that are
// safe for a terminal. It is empty if all is well.
func (h *Host) Problem() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	problems := []string{h.unreadable, h.unlocked, h.degraded}
	return strings.Join(slices.DeleteFunc(problems, func(p string) bool { return p == "" }), "\n")
}

// within returns a context that also ends when the host closes.
func (h *Host) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(h.life, func() { cancel(ErrClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// readFile holds everything that runs to the file as it now is. It does not wait for a mount.
func (h *Host) readFile() error {
	h.reading.Lock()
	defer h.reading.Unlock()
	if err := context.Cause(h.life); err != nil {
		return err
	}
	file, err := composition.Load(h.path)
	if err == nil {
		err = h.site.enforce(file)
	}
	var problem string
	if err != nil {
		problem = block("The composition cannot be used, so the last valid one stays in force.", strings.Split(err.Error(), "\n"))
	}
	h.report(&h.unreadable, problem)
	return err
}

// install gives new runs l's generation, which may be nil or the one that they already get.
func (h *Host) install(l *launch, loaded inputs) {
	h.mu.Lock()
	old := h.gen
	h.gen, h.down, h.loaded = l.gen, &MountError{Failures: l.failures}, loaded
	for r := range h.runs {
		if l.gen == nil || !r.gen.guardedAs(l.gen.plan) {
			r.cancel(ErrSuperseded)
		}
	}
	h.mu.Unlock()

	if old != nil {
		old.replaced.Store(old != l.gen)
		old.leave()
	}
	h.report(&h.degraded, l.problem())
	if old != l.gen {
		text := "Nothing is served."
		if l.gen != nil {
			text = "Generation " + l.gen.plan.ID.Short() + " is active."
		}
		h.site.log.Info(text)
		h.site.notices.publish(Notice{Kind: NoticeChanged, Text: text})
	}
}

// report sets one of the host's problems, and tells the user if that is news.
func (h *Host) report(slot *string, problem string) {
	h.mu.Lock()
	news := problem != "" && problem != *slot
	*slot = problem
	h.mu.Unlock()
	if !news {
		return
	}
	lines := strings.Split(problem, "\n")
	h.site.warn(Warning{Message: lines[0], Diagnostics: lines[1:]})
	h.site.notices.publish(Notice{Kind: NoticeProblem, Text: problem})
}

// problem describes an outcome that is not what the file says, and is otherwise empty.
func (l *launch) problem() string {
	if len(l.failures) == 0 {
		return ""
	}
	head := "The composition does not mount, and nothing is served until it does."
	if l.gen != nil {
		head = "The composition does not mount, so generation " + l.gen.plan.ID.Short() + " serves in its place."
	}
	failures := &MountError{Failures: l.failures}
	return strings.Join(slices.Concat([]string{head}, l.notes, []string{failures.Error()}), "\n")
}
