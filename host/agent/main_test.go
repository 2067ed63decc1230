package agent_test

import (
	"os"
	"testing"

	"github.com/frockhost/frockhost/host"
)

func TestMain(m *testing.M) {
	host.Main()
	if file := os.Getenv(victimVariable); file != "" {
		beVictim(file)
	}
	m.Run()
}
