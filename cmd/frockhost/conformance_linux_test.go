package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestServerConformance runs the official MCP conformance suite against frockhost serve, with the Go SDK's own fixture
// wrapped and confined behind it. The test does not run in parallel, since some scenarios wait for only half a second.
func TestServerConformance(t *testing.T) {
	node, suite := os.Getenv("FROCKHOST_TEST_NODE22"), os.Getenv("FROCKHOST_TEST_CONFORMANCE")
	if node == "" || suite == "" {
		t.Skip("FROCKHOST_TEST_NODE22 or FROCKHOST_TEST_CONFORMANCE is not set; .ci/setup/conformance.sh installs the suite")
	}
	needNamespaces(t)
	fixture := filepath.Join(scratch, "everything-server")
	if err := goBuild(fixture, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"); err != nil {
		t.Fatal(err)
	}
	for revision, required := range map[string]int{"2025-11-25": 30, "2026-07-28": 37} {
		t.Run(revision, func(t *testing.T) {
			s := newServed(t, "")
			dir := filepath.Join(filepath.Dir(s.file), "everything")
			s.check(os.Mkdir(dir, 0o700))
			s.check(os.Link(fixture, filepath.Join(dir, "server")))
			s.run(s.command("frockhost", "wrap", dir, "-f", s.file, "--id", "everything", "--add",
				"--allow", "elicitation", "--allow", "sampling", "--allow", "roots", "--", "./server"))
			s.run(s.command("frockhost", "lock", "-f", s.file))

			report := s.run(s.command(node, suite, "server", "--url", s.listen(), "--requirements", revision))
			_, summary, _ := strings.Cut(report, "=== SUMMARY ===")
			summary, unscored, _ := strings.Cut(summary, "Not scored")
			score := 0
			for _, line := range regexp.MustCompile(`(?m)^✓ (\S+): [1-9]\d* passed, 0 failed$`).FindAllStringSubmatch(summary, -1) {
				if !strings.Contains(unscored, " "+line[1]+" (") {
					score++
				}
			}
			if score != required {
				t.Fatalf("%d of %d scenarios passed:\n%s", score, required, report)
			}
			t.Logf("%d of %d scenarios passed", score, required)
		})
	}
}
