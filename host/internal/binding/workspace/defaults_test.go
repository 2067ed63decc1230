package workspace_test

import (
	"testing"

	"github.com/frockhost/frockhost/host/internal/hosttest"
)

func TestDotEnvFilesAreHiddenUnlessIncluded(t *testing.T) {
	secrets := []string{".env", ".env.local", "api/.env.production", "api/.ENV", "venv/.env/key", ".env.example.bak", ".env~", "#.env#", "..env.un~"}
	ordinary := []string{".env.example", ".env.local.sample", "api/.env.TEMPLATE", ".envrc", "env", "prod.env", "node_modules/dep/.env"}
	var files []string
	for _, name := range append(secrets, ordinary...) {
		files = append(files, "w/"+name)
	}
	run := site(t, `{path: ./w, access: write}, {path: ./w, include: [".env*"], exclude: [.env.local]}, {path: ./w, include: [/.env]}`, files...).Start().Run(nil)

	expect(t, run, "read", "denied", secrets...)
	expect(t, run, "write", "denied", ".env", "new/.env.test")
	expect(t, run, "list", ".env.TEMPLATE;", "api")
	for _, name := range ordinary {
		expect(t, run, "read", "w/"+name, name)
	}
	for _, name := range []string{".env", "api/.env.production", "venv/.env/key"} {
		expect(t, run, "read", "w/"+name, "@2/"+name)
	}
	expect(t, run, "read", "w/.env", "@3/.env")
	expect(t, run, "read", "denied", "@2/.env.local", "@3/api/.ENV")
}

func TestAPluginCannotSaveAMaskInASecretsPlace(t *testing.T) {
	s := hosttest.New(t, "secrets: {k: {file: key}}\npackages: [{source: 'builtin:probe', grants: {workspace: [{path: ./w, access: write}]}}]")
	s.Write("key", []byte("tok-0123456789"))
	s.Write("w/config", []byte("tok-0123456789"))
	s.Write("w/manual", []byte("It shows as [secret:k]."))
	run := s.Start().Run(nil)
	expect(t, run, "write mask", "denied", "config", "new")
	expect(t, run, "write mask", "ok", "manual")
}

func TestFilesThatStartProgramsCannotBeWritten(t *testing.T) {
	run := site(t, `{path: ./w, access: write}`, "w/.claude/settings.json").Start().Run(nil)
	expect(t, run, "write", "denied",
		".claude/settings.json", ".claude/settings.local.json", ".claude/Settings.team.json", ".codex/config.toml", ".codex/hooks.json",
		".gemini/settings.json", ".cursor/hooks.json", ".vscode/tasks.json", ".vscode/settings.json", "team.code-workspace")
	expect(t, run, "write", "ok", ".claude/notes.json", ".gemini/GEMINI.md", ".cursor/rules/go.mdc", ".vscode/extensions.json")
	expect(t, run, "read", "w/.claude/settings.json", ".claude/settings.json")
}
