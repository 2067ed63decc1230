package doctor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
)

// checkModel makes the provider as a run would, which sends nothing.
func (r *Report) checkModel(file *composition.File, providers map[string]model.Factory) {
	m := file.Agent().Model
	if m.Provider == "" {
		return
	}
	factory := providers[m.Provider]
	if factory == nil {
		known := slices.Sorted(maps.Keys(providers))
		r.add("model", Warn, fmt.Sprintf("unknown provider %q%s", m.Provider, suggest.Hint(m.Provider, known)),
			"Choose one of: "+strings.Join(known, ", "))
		return
	}
	config := model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, Getenv: func(name string) string {
		return strings.TrimSpace(os.Getenv(name))
	}}
	if m.KeySecret != "" {
		if _, err := findSecret(file.Secrets()[m.KeySecret]); err != nil {
			r.add("model", Warn, "its key is missing: "+err.Error())
			return
		}
		config.APIKey = "unread" // that there is a key is all that can be known without sending it
	}
	switch _, err := factory(config); {
	case err != nil:
		r.add("model", Warn, "a run would not start", err.Error())
	case m.Script != "":
		r.add("model", OK, "scripted, from "+m.Script)
	default:
		r.add("model", OK, fmt.Sprintf("%s (%s); nothing was sent, so the API has yet to accept the name and any key", m.Name, m.Provider))
	}
}
