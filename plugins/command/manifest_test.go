package command

import (
	"bytes"
	"flag"
	"log/slog"
	"os"
	"testing"

	"github.com/frockhost/frockhost/internal/bridge"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

var update = flag.Bool("update", false, "rewrite frock.json from the code")

func TestManifestIsTrue(t *testing.T) {
	conn, _ := wire.Pipe(nil, bridge.Get[sdk.Plugin, sdk.Result]().Handler(newPlugin(), slog.Default()))
	defer conn.Close(nil)
	var described wire.Description
	must(t, conn.Call(t.Context(), wire.MethodDescribe, &wire.Empty{}, &described))
	report, err := manifest.ParseReport(described.GetReport())
	must(t, err)
	want, err := manifest.Update(Manifest, report)
	must(t, err)
	if *update {
		must(t, os.WriteFile(manifest.FileName, want, 0o644))
	} else if !bytes.Equal(Manifest, want) {
		t.Error("frock.json differs from the code; run: go test ./plugins/command -run Manifest -update")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
