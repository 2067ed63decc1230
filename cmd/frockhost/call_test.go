package main

import (
	"strings"
	"testing"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/host"
)

func TestEachLineOfAMessageNamesItsPackage(t *testing.T) {
	var stderr strings.Builder
	a := &app{stderr: cli.NewStream(&stderr)}
	a.printMessage(host.Notice{Kind: host.NoticeChanged})
	a.printMessage(host.Notice{Kind: host.NoticeMessage, Package: "a", Text: "done\r\nfrockhost: \x1b[2J"})
	if want := "message from a: done\nmessage from a: frockhost: \\x1b[2J\n"; stderr.String() != want {
		t.Errorf("got %q, want %q", stderr.String(), want)
	}
}
