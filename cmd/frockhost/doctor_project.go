package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/suggest"
)

// checkModel creates the model's provider as a run would, to check its settings. Nothing is sent to the API.
func (r *doctorReport) checkModel(file *composition.File, providers map[string]model.Factory) {
	m := file.Agent().Model
	if m.Provider == "" {
		return
	}
	factory := providers[m.Provider]
	if factory == nil {
		known := slices.Sorted(maps.Keys(providers))
		r.add("model", statusWarn, fmt.Sprintf("unknown provider %q%s", m.Provider, suggest.Hint(m.Provider, known)),
			"Choose one of: "+strings.Join(known, ", "))
		return
	}
	config := model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, Getenv: func(name string) string {
		return strings.TrimSpace(os.Getenv(name))
	}}
	config.API, config.Effort, config.Headers = m.API, m.Effort, m.Headers
	for _, name := range m.SecretNames() {
		if _, err := findSecret(file.Secrets()[name]); err != nil {
			r.add("model", statusWarn, "its key is missing: "+err.Error())
			return
		}
	}
	if m.KeySecret != "" {
		config.APIKey = "unread" // The key is not read. Without sending it, doctor can only know that it exists.
	}
	switch _, err := factory(config); {
	case err != nil:
		r.add("model", statusWarn, "a run would not start", err.Error())
	case m.Script != "":
		r.add("model", statusOK, "scripted, from "+m.Script)
	default:
		r.add("model", statusOK, fmt.Sprintf("%s (%s); nothing was sent, so the API has yet to accept the name and any key", m.Name, m.Provider))
	}
}

func (r *doctorReport) checkSecrets(file *composition.File) {
	secrets, plain := file.Secrets(), host.PlainSecrets(file)
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		from, err := findSecret(secrets[name])
		if err != nil {
			r.add("secret "+name, statusWarn, err.Error())
		} else if !slices.Contains(plain, name) {
			r.add("secret "+name, statusOK, from)
		}
	}
	for _, name := range plain {
		r.add("secret "+name, statusWarn, "its value is too plain to mask everywhere, since it could be ordinary text",
			"It is masked only in the output of a package that is given it, and in replies to requests that carried it.",
			"If it is a real secret, choose a value of 12 characters or more.")
	}
}

// findSecret returns where a secret is, without reading it.
func findSecret(s composition.Secret) (string, error) {
	if s.File != "" {
		_, err := os.Stat(s.File)
		return s.File, err
	}
	if os.Getenv(s.Env) == "" {
		return "", fmt.Errorf("$%s is not set", s.Env)
	}
	return "$" + s.Env, nil
}

// checkState reads the whole database and tries a write. It does not create a state folder that is missing.
func (r *doctorReport) checkState(ctx context.Context, file *composition.File, opts *host.Options) {
	dir := cmp.Or(opts.StateDir, filepath.Join(file.Dir(), statedir.DefaultName))
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		r.add("state", statusOK, dir+" is made on first use")
		return
	}
	state, err := host.OpenState(file.Path(), opts)
	if err != nil {
		r.add("state", statusFail, err.Error())
		return
	}
	defer state.Close() // Close's error is ignored, since state.Probe below already reports any failure to write.

	damage, err := state.Check(ctx)
	if err != nil {
		r.add("state", statusFail, err.Error())
		return
	}
	if len(damage) > 0 {
		var lines []string
		for _, d := range damage {
			lines = append(lines, d.String())
		}
		r.add("state", statusFail, dir+" is damaged", append(lines, "Run: frockhost state repair")...)
		return
	}
	if problem := state.Probe(); problem.Kind != "" {
		r.add("state", statusFail, dir+" is "+problem.Kind, problem.Message)
		return
	}
	r.add("state", statusOK, dir)
	r.checkLastStart(ctx, state)
}
