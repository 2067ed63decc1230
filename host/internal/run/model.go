package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frockhost/frockhost/host/internal/llm"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
)

// newModelClient returns a run's client for the model that file names. The provider is made, and its key is read,
// only at the first request, so a composition mounts without a key.
func newModelClient(env *mount.Environment, file *composition.File, mends *llm.Memory) *llm.Client {
	m := file.Agent().Model
	var keys []string // The names of the secrets that the provider was given.
	c := &llm.Client{Meter: &llm.Meter{}, Mask: func(text string) string { return env.Vault.With(keys...).Mask(text) }}
	c.Name, c.MaxTokens, c.StallTimeout = m.Name, m.MaxTokens, stallTimeoutOf(m)
	c.Memory, c.Target = mends, targetOf(m)
	c.Meter.Reset(file.Agent().TokenBudget, 0)
	c.Provider = sync.OnceValues(func() (model.Provider, error) {
		if m.Provider == "" {
			return nil, errors.New("the composition names no model: add agent.model, with a provider and a name")
		}
		p, names, err := newProvider(env, m, file.Secrets(), c.Mask)
		if err != nil {
			return nil, fmt.Errorf("%v: agent.model: %w", m.Position, err)
		}
		keys = names
		return p, nil
	})
	return c
}

// stallTimeoutOf returns how long a model's stream may be silent. The default lets a run with the default timeout try a
// hosted API again. A server without TLS is taken for a local one, which may spend minutes on loading its model and on
// reading the prompt, and Ollama sends nothing of a call until the model has written all of it.
func stallTimeoutOf(m composition.Model) time.Duration {
	if strings.HasPrefix(strings.ToLower(m.BaseURL), "http:") {
		return cmp.Or(m.StallTimeout, 10*time.Minute)
	}
	return cmp.Or(m.StallTimeout, 5*time.Minute)
}

// targetOf returns a digest of the settings that decide what a model's API accepts. The log gets a digest because the
// URL may hold a key.
func targetOf(m composition.Model) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d",
		[]string{m.Provider, m.Name, m.BaseURL, m.API, m.Effort}, m.Headers, m.MaxTokens, m.ContextWindow))
	return hex.EncodeToString(sum[:8])
}

// newProvider returns the provider of a model, and the names of the secrets that the provider was given.
func newProvider(env *mount.Environment, m composition.Model, secrets map[string]composition.Secret, mask func(string) string) (_ model.Provider, keys []string, err error) {
	factory := env.Providers[m.Provider]
	if factory == nil {
		known := slices.Sorted(maps.Keys(env.Providers))
		return nil, nil, fmt.Errorf("unknown provider %q%s; this program has: %s",
			m.Provider, suggest.Hint(m.Provider, known), cmp.Or(strings.Join(known, ", "), "none (see host.Options.Providers)"))
	}
	var (
		mu   sync.Mutex // Guards read, since a provider may keep Getenv and call it later.
		read []string
	)
	config := model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, Getenv: func(name string) string {
		value := strings.TrimSpace(os.Getenv(name))
		mu.Lock()
		defer mu.Unlock()
		read = append(read, env.RememberSecret(name, value))
		return value
	}}
	config.API, config.Effort, config.ContextWindow, config.Mask = m.API, m.Effort, m.ContextWindow, mask
	keys = m.SecretNames()
	values := map[string]string{}
	for _, name := range keys {
		values[name], err = env.Vault.Read(name, secrets[name])
		if err != nil {
			return nil, nil, err
		}
	}
	config.APIKey, config.Headers = values[m.KeySecret], map[string]string{}
	for header, value := range m.Headers {
		config.Headers[header] = composition.ExpandSecrets(value, func(name string) string { return strings.TrimSpace(values[name]) })
	}
	p, err := factory(config)
	mu.Lock()
	defer mu.Unlock()
	return p, append(keys, read...), err
}
