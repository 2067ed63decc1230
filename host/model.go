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

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/suggest"
)

// modelClient returns a run's way to the model in file. Nothing is read or made until it is used, so a
// composition mounts with no key.
func (s *site) modelClient(file *composition.File) *llm.Client {
	c := &llm.Client{Meter: &llm.Meter{}, Mask: s.vault.Mask}
	c.Meter.Reset(file.Agent().TokenBudget, 0)
	c.Provider = sync.OnceValues(func() (model.Provider, error) {
		m := file.Agent().Model
		if m.Provider == "" {
			return nil, errors.New("the composition names no model: add agent.model, with a provider and a name")
		}
		p, err := s.provider(m, file.Secrets())
		if err != nil {
			return nil, fmt.Errorf("%v: agent.model: %w", m.Position, err)
		}
		return p, nil
	})
	return c
}

func (s *site) provider(m composition.Model, secrets map[string]composition.Secret) (model.Provider, error) {
	factory := s.opts.Providers[m.Provider]
	if factory == nil {
		known := slices.Sorted(maps.Keys(s.opts.Providers))
		return nil, fmt.Errorf("unknown provider %q%s; this program has: %s",
			m.Provider, suggest.Hint(m.Provider, known), cmp.Or(strings.Join(known, ", "), "none (see host.Options.Providers)"))
	}
	config := model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, Getenv: func(name string) string {
		value := strings.TrimSpace(os.Getenv(name))
		s.vault.Remember(value)
		return value
	}}
	if m.KeySecret != "" {
		var err error
		if config.APIKey, err = s.vault.Read(m.KeySecret, secrets[m.KeySecret]); err != nil {
			return nil, err
		}
	}
	return factory(config)
}
