package scaffold

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestListingKeepsTheRestOfTheFile(t *testing.T) {
	for _, tt := range []struct{ name, before, after string }{
		{
			"empty list",
			"version: 1\n# mine\npackages: [] # none yet\n\n# next\n",
			"version: 1\n# mine\npackages: # none yet\n  - source: ./new\n\n# next\n",
		},
		{"no value", "version: 1\npackages:", "version: 1\npackages:\n  - source: ./new\n"},
		{"no key", "version: 1\n", "version: 1\npackages:\n  - source: ./new\n"},
		{
			"comments",
			"version: 1\npackages:\n    # first\n    - source: ./a # é\n      # prefix: a_\n\n# Rules.\npolicy: {default: deny}\n",
			"version: 1\npackages:\n    # first\n    - source: ./a # é\n      # prefix: a_\n    - source: ./new\n\n# Rules.\npolicy: {default: deny}\n",
		},
		{
			"unindented list after a BOM",
			"\ufeffpackages:\n- source: ./a\nversion: 1\n",
			"\ufeffpackages:\n- source: ./a\n- source: ./new\nversion: 1\n",
		},
		{
			"block text and a second key of the name",
			"x-a:\n  packages: []\nversion: 1\npackages:\n  - source: ./a\n    config:\n      text: |\n        a\n\n        # b\n",
			"x-a:\n  packages: []\nversion: 1\npackages:\n  - source: ./a\n    config:\n      text: |\n        a\n\n        # b\n  - source: ./new\n",
		},
		{
			"flow list",
			"version: 1\npackages: [{source: './a]'}] # [b]\n",
			"version: 1\npackages: [{source: './a]'}, {\"source\": \"./new\"}] # [b]\n",
		},
		{
			"flow list with a last comma",
			"version: 1\npackages: [\n  {source: ./a}, # it's ]\n  ]\n",
			"version: 1\npackages: [\n  {source: ./a},\n  {\"source\": \"./new\"} # it's ]\n  ]\n",
		},
		{"empty JSON", `{"version":1,"packages":[]}`, `{"version":1,"packages":[{"source": "./new"}]}`},
		{
			"empty indented JSON",
			"{\n  \"version\": 1,\n  \"packages\": []\n}\n",
			"{\n  \"version\": 1,\n  \"packages\": [{\"source\": \"./new\"}]\n}\n",
		},
		{
			"JSON",
			"{\n  \"packages\": [\n    {\"source\": \"./a\"}\n  ],\n  \"version\": 1\n}\n",
			"{\n  \"packages\": [\n    {\"source\": \"./a\"},\n    {\"source\": \"./new\"}\n  ],\n  \"version\": 1\n}\n",
		},
	} {
		for _, eol := range []string{"\n", "\r\n"} {
			t.Run(tt.name, func(t *testing.T) {
				dir := t.TempDir()
				path := filepath.Join(dir, file)
				write(t, path, strings.ReplaceAll(tt.before, "\n", eol))
				l, err := planListing(path, filepath.Join(dir, "new"), "new")
				must(t, err)
				must(t, l.save())
				if got, want := read(t, path), strings.ReplaceAll(tt.after, "\n", eol); got != want {
					t.Errorf("got  %q\nwant %q", got, want)
				}
			})
		}
	}
}

func FuzzGuessesKeepTheText(f *testing.F) {
	f.Add("version: 1\npackages:\n  - source: ./a # b\n")
	f.Add(`{"packages": [{"source": "]"}]}`)
	f.Add("packages: [")
	f.Fuzz(func(t *testing.T, doc string) {
		l := &listing{source: "./new"}
		for _, guess := range l.guesses(doc) {
			rest := guess
			for _, b := range []byte(doc) {
				if strings.IndexByte("[] \t", b) >= 0 {
					continue // An empty "[]" is replaced by a block list, so its bytes may disappear.
				}
				i := strings.IndexByte(rest, b)
				if i < 0 {
					t.Fatalf("%q lost text in becoming %q", doc, guess)
				}
				rest = rest[i+1:]
			}
		}
	})
}
