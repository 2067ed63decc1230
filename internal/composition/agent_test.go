package composition

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAgentDefaults(t *testing.T) {
	want := Agent{Model: Model{ContextWindow: 128_000}, MaxSteps: 25, TokenBudget: 1_000_000, Timeout: 15 * time.Minute, SpeculationAge: 30 * time.Second}
	equal(t, mustParse(t, "version: 1").Agent(), want)
	equal(t, mustParse(t, "version: 1\nagent:\n  # maxSteps: 3\n").Agent(), want)
}

func TestAgentReadsEveryField(t *testing.T) {
	f := mustParse(t, `version: 1
agent:
  model:
    provider: openai
    name: qwen3:8b
    baseURL: http://127.0.0.1:11434/v1
    apiKey: ${secret:key}
    contextWindow: 32768
    maxTokens: 2048
    api: chat
    effort: high
    headers: {x-team: "a ${secret:key}"}
    stallTimeout: 20m
  system: |
    Be brief.
  maxSteps: 3
  tokenBudget: 5000
  timeout: 2h
  rollbackOn: [timeout, governance_denied]
  speculate: ["read_*", fetch_get]
  speculationAge: 5s
secrets:
  key: {env: KEY}
`)
	equal(t, f.Agent(), Agent{
		Model: Model{
			Provider: "openai", Name: "qwen3:8b", BaseURL: "http://127.0.0.1:11434/v1", KeySecret: "key",
			API: "chat", Effort: "high", Headers: map[string]string{"X-Team": "a ${secret:key}"}, StallTimeout: 20 * time.Minute,
			ContextWindow: 32768, MaxTokens: 2048, Position: Position{File: FileName, Line: 4, Column: 5},
		},
		System: "Be brief.\n", MaxSteps: 3, TokenBudget: 5000, Timeout: 2 * time.Hour,
		RollbackOn: []string{"governance_denied", "timeout"},
		Speculate:  []string{"fetch_get", "read_*"}, SpeculationAge: 5 * time.Second,
	})

	f = mustParse(t, "version: 1\nagent: {model: {provider: script, script: ./replies.yaml}}")
	equal(t, f.Agent().Model.Script, filepath.Join(f.Dir(), "replies.yaml"))
}

func TestAgentFaults(t *testing.T) {
	const openai = "model: {provider: openai, name: m, "
	for agent, want := range map[string]string{
		"model: openai":              `2:16: agent.model: expected a mapping, such as {provider: "openai"}`,
		"model: {name: m}":           `missing field "provider"`,
		"model: {provider: openai}":  `missing field "name"`,
		"model: {provider: script}":  `missing field "script"`,
		openai + "script: r.yaml}":   `"script" needs "provider: script"`,
		openai + "contextWindow: 0}": "is not a whole number",
		"maxSteps: -1":               "is not a whole number",
		"maxsteps: 1":                `did you mean "maxSteps"`,
		"timeout: 30":                "is not a duration",
		"timeout: 169h":              "is not between 1ms and 168h",
		"rollbackOn: [fatal]":        "is not one of governance_denied, timeout",

		openai + "api: response}":                           `did you mean "responses"`,
		openai + "effort: hard}":                            "is not one of none, minimal, low",
		openai + "stallTimeout: 30}":                        "is not a duration",
		openai + "headers: {Host: a}}":                      "belongs to the connection",
		openai + "headers: {a: '${secret:b}'}}":             `the secret "b" is not declared`,
		"model: {provider: anthropic, name: m, api: chat}":  `"api" chooses between`,
		openai + "baseURL: 'localhost:11434'}":              "write an http or https URL",
		openai + "baseURL: 'https://me:" + pasted + "@h/'}": "with no user name",
		openai + "apiKey: " + pasted + "}":                  "so that the key stays out of this file",
		openai + "apiKey: '" + pasted + "${secret:key}'}":   "so that the key stays out of this file",
		openai + "apiKey: '${secret:key}'}":                 `the secret "key" is not declared`,
	} {
		_, err := Parse(FileName, []byte("version: 1\nagent: {"+agent+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), pasted) {
			t.Errorf("%s: got %v, want %s", agent, err, want)
		}
	}
}
