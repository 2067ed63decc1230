package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
)

// modelClient returns a run's way to the model in file. Nothing is read or made until it is used, so a
// composition mounts with no key.
func (s *site) modelClient(file *composition.File) *llm.Client {
	var keys []string // the names of the secrets that requests carry, which are known once there is a provider
	c := &llm.Client{Meter: &llm.Meter{}, Mask: func(text string) string { return s.vault.With(keys...).Mask(text) }}
	c.Meter.Reset(file.Agent().TokenBudget, 0)
	c.Provider = sync.OnceValues(func() (model.Provider, error) {
		m := file.Agent().Model
		if m.Provider == "" {
			return nil, errors.New("the composition names no model: add agent.model, with a provider and a name")
		}
		p, names, err := s.provider(m, file.Secrets())
		if err != nil {
			return nil, fmt.Errorf("%v: agent.model: %w", m.Position, err)
		}
		keys = names
		return p, nil
	})
	return c
}

// provider returns the provider of m, and the names of the secrets that it was given.
func (s *site) provider(m composition.Model, secrets map[string]composition.Secret) (_ model.Provider, keys []string, err error) {
	factory := s.opts.Providers[m.Provider]
	if factory == nil {
		known := slices.Sorted(maps.Keys(s.opts.Providers))
		return nil, nil, fmt.Errorf("unknown provider %q%s; this program has: %s",
			m.Provider, suggest.Hint(m.Provider, known), cmp.Or(strings.Join(known, ", "), "none (see host.Options.Providers)"))
	}
	var (
		mu   sync.Mutex // a provider may keep Getenv, and call it later
		read []string
	)
	config := model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, Getenv: func(name string) string {
		value := strings.TrimSpace(os.Getenv(name))
		s.rememberSecret(name, value)
		mu.Lock()
		defer mu.Unlock()
		read = append(read, secretName(name))
		return value
	}}
	if m.KeySecret != "" {
		config.APIKey, err = s.vault.Read(m.KeySecret, secrets[m.KeySecret])
		if err != nil {
			return nil, nil, err
		}
		keys = append(keys, m.KeySecret)
	}
	p, err := factory(config)
	mu.Lock()
	defer mu.Unlock()
	return p, append(keys, read...), err
}
