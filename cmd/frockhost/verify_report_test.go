package main

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

func renderVerdict(f reportFormat, v verdict) string {
	var b strings.Builder
	f.Print(cli.NewStream(&b), v)
	return b.String()
}

// saying returns a verdict that has s in every field whose text a package controls.
func saying(s string) verdict {
	return verdict{File: "frockhost.yaml", Report: &host.Report{
		Packages: []host.PackageReport{{ID: s, Failures: []host.Failure{{Package: s, Phase: host.PhaseMount, Message: s, Diagnostics: []string{s}}}}},
		Checks:   []host.CheckReport{{Call: s, Message: s}, {Call: s, Skipped: true}},
		Warnings: []host.Warning{{Package: s, Message: s, Diagnostics: []string{s}}},
	}}
}

func FuzzFormats(f *testing.F) {
	for _, s := range []string{"\x00\x1b[2J", "]]></failure>", "a\n::error::b", "a\r  ::error::b", "::a", "##[error]", "%0A,a=b::", "\xff\uffff"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for format, want := range map[reportFormat]int{textFormat{}: 0, jsonFormat{}: 0, junitFormat{}: 0, githubFormat{}: 3} {
			out, commands := renderVerdict(format, saying(s)), 0
			for line := range strings.Lines(out) {
				if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") {
					commands++
				}
			}
			if commands != want || strings.ContainsAny(out, "\x00\x1b\r") {
				t.Errorf("%T has %d workflow commands, want %d and no control characters: %q", format, commands, want, out)
			}
		}

		var doc junitDocument
		if err := xml.Unmarshal([]byte(renderVerdict(junitFormat{}, saying(s))), &doc); err != nil {
			t.Fatal(err)
		}
		if len(doc.Suite.Cases) != 4 || doc.Tests != 4 || doc.Failures != 2 || doc.Suite.Skipped != 1 {
			t.Errorf("JUnit: %+v", doc)
		}
	})
}

func TestAnnotations(t *testing.T) {
	root := t.TempDir()
	file := filepath.Join(root, "a,b", "frockhost.yaml")
	out := renderVerdict(githubFormat{Workspace: root}, verdict{
		Strict:  true,
		File:    file,
		Members: []composition.Member{{Source: "./p", Position: composition.Position{File: file, Line: 3, Column: 5}}},
		Report: &host.Report{
			OK:       true,
			Packages: []host.PackageReport{{ID: "p", Source: "./p", OK: true}},
			Warnings: []host.Warning{{Package: "p", Message: "100%0A", Diagnostics: []string{"more"}}, {Message: "anywhere"}},
		},
	})
	const want = "::error file=a%2Cb/frockhost.yaml,line=3,col=5,title=frockhost warning::p: 100%250A%0A  more\n" +
		"::error file=a%2Cb/frockhost.yaml,title=frockhost warning::anywhere\n"
	if !strings.HasPrefix(out, want) {
		t.Errorf("got:\n%s\nwant it to begin:\n%s", out, want)
	}
}
