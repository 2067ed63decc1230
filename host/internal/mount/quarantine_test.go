package mount

import (
	"testing"

	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/state"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func TestAQuarantineOfTheFirstReleaseBarsOnlyPlugins(t *testing.T) {
	plan := &composition.Plan{}
	for source, kind := range map[string]manifest.RuntimeKind{"./server": manifest.RuntimeMCP, "./plugin": manifest.RuntimeGo} {
		plan.Packages = append(plan.Packages, composition.Package{
			Member: composition.Member{Source: source}, Manifest: &manifest.Manifest{Runtime: manifest.Runtime{Kind: kind}},
		})
	}
	record := state.Record{Status: state.Quarantined, Faults: failure.List{{Source: "./server"}, {Source: "./unpinned"}, {Source: "./plugin"}}}
	barred := barredBy(record, plan, failure.List{{Source: "./unpinned"}}.MarkTemporary())
	if len(barred) != 1 || !barred.Blames("./plugin") {
		t.Errorf("the quarantine bars %v", barred)
	}
}
