package main

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestLogFollowsAnotherProcessUntilItEnds(t *testing.T) {
	for signal, wantResult := range map[os.Signal]bool{os.Interrupt: true, os.Kill: false} {
		p := newProject(t)
		call := p.command("call", "wait")
		p.start(call)
		for logged := false; !logged; { // This polling needs no sleep, since each try starts a process.
			out, _ := p.command("log", "last").Output()
			logged = strings.Contains(string(out), "started in probe")
		}

		follow := p.command("log", "last", "--follow")
		out, err := follow.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		p.start(follow)
		if seen := readUntil(t, out, "started in probe\n"); !strings.Contains(seen, ", open\n") {
			t.Errorf("the session is not shown as open:\n%s", seen)
		}
		if err := call.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		_ = call.Wait()
		rest, _ := io.ReadAll(out)
		if err := follow.Wait(); err != nil || strings.Contains(string(rest), "error (user_interrupt)") != wantResult {
			t.Errorf("after %v, log ends with %v and:\n%s", signal, err, rest)
		}
		// gc may remove this session even if its process was killed, because its only call was read-only.
		swept, err := p.command("gc", "--older-than", "1ns").Output()
		if err != nil || !strings.Contains(string(swept), " 1 session,") || strings.Contains(string(swept), " 0 stale") != wantResult {
			t.Errorf("after %v, gc ends with %v and:\n%s", signal, err, swept)
		}
	}
}
