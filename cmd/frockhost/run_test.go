//go:build unix

package main

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/internal/composition"
)

// TestAgentExamplesAgree checks the compositions in examples/agent. The demo runs only the scripted one, so the
// others must have the same packages, and a model whose provider can be created.
func TestAgentExamplesAgree(t *testing.T) {
	var scripted []composition.Member
	for _, name := range []string{"frockhost.yaml", "anthropic.yaml", "openai.yaml", "local.yaml"} {
		path := filepath.Join(repository, "examples", "agent", name)
		file, err := composition.Parse(filepath.Join(filepath.Dir(path), composition.FileName), []byte(readFile(t, path)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if scripted == nil {
			scripted = file.Members()
		}
		if !reflect.DeepEqual(file.Members(), scripted) {
			t.Errorf("%s has other packages than the demo", name)
		}
		m := file.Agent().Model
		env := map[string]string{"ANTHROPIC_API_KEY": "not-a-key", "OPENAI_API_KEY": "not-a-key"}
		config := model.Config{Name: m.Name, BaseURL: m.BaseURL, Script: m.Script, Getenv: func(name string) string { return env[name] }}
		if _, err := cli.Providers[m.Provider](config); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
