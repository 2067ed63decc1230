package agent_test

import (
	"os"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/plugins/code"
)

func TestMain(m *testing.M) {
	host.Main(host.Builtin{Manifest: code.Manifest, Main: code.Main}, probePackage())
	if file := os.Getenv(victimVariable); file != "" {
		beVictim(file)
	}
	m.Run()
}
