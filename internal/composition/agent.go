package composition

import (
	"maps"
	"net/url"
	"slices"
	"time"
)

// Agent configures the agent loop. A file with no agent section gets the default limits and no model.
type Agent struct {
	Model  Model
	System string
	// MaxSteps, TokenBudget and Timeout bound one run.
	MaxSteps    int
	TokenBudget int
	Timeout     time.Duration
	// RollbackOn holds the kinds of error result that undo a step, besides those that always do.
	RollbackOn []string
	Subagents  []Subagent
	Milestones Milestones
	// Speculate holds the patterns of the tools that the host may call ahead of time, while the model is still
	// writing the script that needs them.
	Speculate []string
	// SpeculationAge is how long the result of a call that was made ahead of time stays usable, counted from the
	// call's start.
	SpeculationAge time.Duration
}

// Model says which model to ask, and where.
type Model struct {
	// Provider is empty if the file names no model.
	Provider string
	Name     string
	BaseURL  string
	// KeySecret names the secret that holds the API key, if the file gives one.
	KeySecret     string
	Script        string // Script is the absolute path of the scripted model's replies.
	ContextWindow int
	// MaxTokens bounds one reply. Zero leaves it to the provider.
	MaxTokens int
	// API and Effort are empty, and StallTimeout is zero, unless the file sets them.
	API, Effort  string
	StallTimeout time.Duration
	Headers      map[string]string // Headers is keyed by canonical name. ${secret:NAME} is not yet expanded.
	Position     Position
}

// SecretNames returns the secrets that the model's key and headers hold.
func (m *Model) SecretNames() []string {
	names := SecretsIn(slices.Collect(maps.Values(m.Headers))...)
	if m.KeySecret != "" {
		names = append(names, m.KeySecret)
	}
	return sorted(names)
}

// Agent returns the agent's settings, with defaults filled in.
func (f *File) Agent() Agent { return f.agent }

func defaultAgent() Agent {
	return Agent{Model: Model{ContextWindow: 128_000}, MaxSteps: 25, TokenBudget: 1_000_000, Timeout: 15 * time.Minute, SpeculationAge: 30 * time.Second}
}

func (a *Agent) decode(v value) {
	v.fields(fields{
		"model":       a.Model.decode,
		"system":      func(v value) { a.System, _ = v.str() },
		"maxSteps":    func(v value) { a.MaxSteps = v.positive() },
		"tokenBudget": func(v value) { a.TokenBudget = v.positive() },
		"timeout":     func(v value) { a.Timeout = v.durationUpTo(7*24*time.Hour, "168h") },
		"subagents":   func(v value) { a.Subagents = decodeSubagents(v) },
		"milestones":  a.Milestones.decode,
		"rollbackOn": func(v value) {
			a.RollbackOn = sorted(listOf(v, func(v value) string { return v.oneOf("governance_denied", "timeout") }))
		},
		"speculate":      func(v value) { a.Speculate = sorted(listOf(v, value.toolPattern)) },
		"speculationAge": func(v value) { a.SpeculationAge = v.durationUpTo(10*time.Minute, "10m") },
	})
}

func (m *Model) decode(v value) {
	m.Position = v.pos
	v.fields(fields{
		"provider":      func(v value) { m.Provider = v.nonEmpty() },
		"name":          func(v value) { m.Name = v.nonEmpty() },
		"baseURL":       func(v value) { m.BaseURL = decodeBaseURL(v) },
		"apiKey":        func(v value) { m.KeySecret = decodeKey(v) },
		"script":        func(v value) { m.Script = v.path() },
		"contextWindow": func(v value) { m.ContextWindow = v.positive() },
		"maxTokens":     func(v value) { m.MaxTokens = v.positive() },
		"api":           func(v value) { m.API = v.oneOf("responses", "chat") },
		"effort":        func(v value) { m.Effort = v.oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max") },
		"headers":       func(v value) { m.Headers = decodeHeaders(v) },
		"stallTimeout":  func(v value) { m.StallTimeout = v.durationUpTo(24*time.Hour, "24h") },
	}, "provider")
	switch scripted := m.Provider == "script"; {
	case m.Provider == "":
	case scripted && m.Script == "":
		v.errorf(`missing field "script": name the file of replies`)
	case !scripted && m.Script != "":
		v.errorf(`"script" needs "provider: script"`)
	case !scripted && m.Name == "":
		v.errorf(`missing field "name": give the model's name as the API knows it`)
	case m.API != "" && (scripted || m.Provider == "anthropic"):
		v.errorf(`"api" chooses between the two APIs of "provider: openai"; remove it`)
	}
}

// decodeBaseURL does not quote the URL in its error, because a URL may hold an API key.
func decodeBaseURL(v value) string {
	s, ok := v.str()
	if u, err := url.Parse(s); ok && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
		v.errorf("write an http or https URL with no user name, such as http://127.0.0.1:11434/v1")
	}
	return s
}

func decodeKey(v value) string {
	s, ok := v.str()
	if !ok {
		return ""
	}
	m := secretReference.FindStringSubmatch(s)
	if m == nil || m[0] != s {
		v.errorf("write ${secret:NAME} and declare NAME under secrets, so that the key stays out of this file")
		return ""
	}
	v.useSecretsIn(s)
	return m[1]
}
