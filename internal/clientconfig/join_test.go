package clientconfig

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestJoiningKeepsTheFilesLayoutAndASecondTimeChangesNothing(t *testing.T) {
	project := newProject(t)
	for _, c := range []struct {
		client      *Client
		host        Host
		before, now string
	}{
		{ClaudeCode, Host{Variables: []string{"A"}}, "", `{
  "mcpServers": {
    "frockhost": {
      "type": "stdio",
      "command": "frockhost",
      "args": ["serve", "-f", "frockhost.yaml", "--upward"],
      "env": {
        "A": "${A:-}"
      }
    }
  }
}
`},
		{VSCode, Host{Variables: []string{"A"}, Inputs: map[string]string{"B": "b", "C": "c"}, EnvFile: "${workspaceFolder}/.env"}, `// Ours.
{
	"inputs": [{"id": "b"}],
	"servers": {
		// First.
		"gone": {
			"url": "u", // Inside.
		},
		"kept": {"url": "u"}, // Beside.
	},
}`, `// Ours.
{
	"inputs": [{"id": "b"}, {"type": "promptString", "id": "c", "description": "c", "password": true}],
	"servers": {
		// First.
		"kept": {"url": "u"}, // Beside.
		"frockhost": {
			"type": "stdio",
			"command": "frockhost",
			"args": ["serve", "-f", "${workspaceFolder}/frockhost.yaml"],
			"env": {
				"A": "${env:A}",
				"B": "${input:b}",
				"C": "${input:c}"
			},
			"envFile": "${workspaceFolder}/.env"
		},
	},
}`},
		{
			Gemini, Host{Variables: []string{"A", "B"}},
			`{"mcpServers": {"mine": {"command": "/bin/frockhost", "args": ["dev"], "env": {"A": "1"}}, "gone": {}}}`,
			`{"mcpServers": {"mine": {"command": "/bin/frockhost", "args": ["dev"], "env": {"A": "1", "B": "${B}"}} }}`,
		},
	} {
		c.host.Composition = filepath.Join(project, "frockhost.yaml")
		for _, respell := range []func(string) string{
			strings.Clone,
			func(s string) string { return "\uFEFF" + strings.ReplaceAll("\n"+s, "\n", "\r\n") },
		} {
			f := mustParse(t, project, c.client.file, respell(c.before))
			for range 2 {
				if _, err := f.Join(c.host); err != nil {
					t.Fatal(err)
				}
				if err := f.Remove(Entry{Name: "gone"}); err != nil {
					t.Fatal(err)
				}
				f = reread(t, f)
				if got := string(f.Original); got != respell(c.now) {
					t.Fatalf("got\n%s\nwant\n%s", got, respell(c.now))
				}
			}
		}
	}
}

func TestAnEntryThatDoesNotServeThisCompositionConfinedIsNotTakenForOurs(t *testing.T) {
	project := newProject(t)
	for _, entry := range []string{
		`"url": "https://a.example/mcp"`,
		`"command": "frockhost", "args": ["serve", "--no-sandbox"]`,
		`"command": "${workspaceFolder}/tools/frockhost", "args": ["serve"]`,
		`"command": "tools/frockhost serve"`,
		`"command": "frockhost", "args": ["serve", "-f", "other.yaml"]`,
	} {
		f := mustParse(t, project, Gemini.file, `{"mcp": {"allowed": ["frockhost"]}, "mcpServers": {"frockhost": {`+entry+`}}}`)
		composition := filepath.Join(project, "frockhost.yaml")
		if _, err := f.Join(Host{Composition: composition}); err != nil {
			t.Fatal(err)
		}
		if own, _ := reread(t, f).Own(composition); own.Name != "frockhost-2" {
			t.Errorf("%s: ours is %q", entry, own.Name)
		}
	}
}

func TestAFileThatChangedAfterItWasReadIsNoticed(t *testing.T) {
	project := newProject(t)
	f := mustParse(t, project, ".mcp.json", "{}")
	if err := os.WriteFile(f.Path, []byte(`{"new": 1}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := f.CheckUntouched(); err == nil || !strings.Contains(err.Error(), "has changed meanwhile") {
		t.Errorf("got %v", err)
	}
}

func TestEditsKeepEveryOtherEntryAndEveryCommentBetweenEntries(t *testing.T) {
	project := newProject(t)
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(r *rapid.T) {
		var comments, kept []string
		gap := func() string {
			comment := fmt.Sprintf(`c%d, "}`, len(comments))
			form := rapid.SampledFrom([]string{"", " ", "\n", "\r\n\t", " /* %s */", " // %s\n  "}).Draw(r, "gap")
			if !strings.Contains(form, "%") {
				return form
			}
			comments = append(comments, comment)
			return fmt.Sprintf(form, comment)
		}
		content := gap() + `{"mcpServers": {` + gap()
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"gone", "kept"}), 0, 4).Draw(r, "names")
		for i, name := range names {
			if name == "kept" {
				name += fmt.Sprint(i)
				kept = append(kept, name)
			}
			content += quote(name) + `: {"url": "u"}` + gap()
			if i < len(names)-1 || rapid.Bool().Draw(r, "trailing comma") {
				content += "," + gap()
			}
		}
		f := mustParse(t, project, Cursor.file, content+"}"+gap()+"}")
		err := f.Remove(Entry{Name: "gone"})
		if err == nil {
			_, err = f.Join(Host{Composition: filepath.Join(project, "frockhost.yaml")})
		}
		if err != nil {
			r.Fatal(err)
		}
		var got []string
		for _, e := range reread(t, f).Entries {
			got = append(got, e.Name)
		}
		lost := func(comment string) bool { return !strings.Contains(string(f.doc.text), comment) }
		if !slices.Equal(got, append(kept, "frockhost")) || slices.ContainsFunc(comments, lost) {
			r.Fatalf("%s\nbecame\n%s", f.Original, f.doc.text)
		}
	})
}
