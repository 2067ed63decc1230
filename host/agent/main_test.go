package agent_test

import (
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/plugins/code"
)

func TestMain(m *testing.M) {
	host.Main(
		host.Builtin{Manifest: code.Manifest, Main: code.Main},
		host.Builtin{Manifest: hosttest.Manifest(other, nil), Main: otherMain},
		probePackage(),
	)
	if file := os.Getenv(victimVariable); file != "" {
		beVictim(file)
	}
	goleak.VerifyTestMain(m)
}
