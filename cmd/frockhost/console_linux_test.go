package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerReachesTheTerminalAndTheModel(t *testing.T) {
	installedServers(t) // The server needs Node.js.
	t.Parallel()
	p := project{t, t.TempDir(), t.TempDir()}
	writeFile(t, filepath.Join(p.dir, "demo", "server.js"), readFile(t, "testdata/console/server.js"))
	writeFile(t, filepath.Join(p.dir, "frockhost.yaml"), "version: 1\nagent: {model: {provider: script, script: replies.yaml}}\npackages: []\n")
	writeFile(t, filepath.Join(p.dir, "replies.yaml"), `
replies: [{calls: [{tool: build}, {tool: form}, {tool: poem}]}, Finished.]
purposes: {binding: [Roses are red.]}`)
	p.expect(exitOK, "", strings.Fields("wrap demo --id demo --allow elicitation --allow sampling --add -- node server.js")...)
	p.expect(exitOK, "", "lock")

	cmd := p.command("run", "--session", "s", "Go")
	person := p.onTerminal(cmd)
	for _, turn := range [][2]string{
		{"progress of demo: 100% compiling", ""}, {"  > Who are you?", ""}, {"[y/N] ", "y\n"}, {"Text: ", "Zoë\n"}, {"completed in", ""},
	} {
		readUntil(t, byteReader{person}, turn[0])
		fmt.Fprint(person, turn[1])
	}
	p.finish(cmd, exitOK)
	if log := p.expect(exitOK, "Zoë", "log", "s", "--json"); !strings.Contains(log, "Roses are red.") {
		t.Errorf("the server did not get the model's answer:\n%s", log)
	}
	if out := p.expect(exitOK, "built", "call", "build"); strings.Contains(out, "progress") {
		t.Errorf("progress went to a pipe:\n%s", out)
	}
}
