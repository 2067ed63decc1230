// Package plugintest holds what the tests of the builtin packages share.
package plugintest

import (
	"bytes"
	"flag"
	"log/slog"
	"os"
	"testing"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/sdk"
)

var update = flag.Bool("update", false, "rewrite frock.json from the code")

// CheckManifest asserts that document, the frock.json in the test's folder, declares what p reports.
func CheckManifest(t *testing.T, document []byte, p *sdk.Plugin) {
	t.Helper()
	conn, _ := wire.Pipe(nil, (*guest.Plugin)(p).Handler(slog.Default()))
	defer conn.Close(nil)
	var described wire.Description
	Must(t, conn.Call(t.Context(), wire.MethodDescribe, &wire.Empty{}, &described))
	report, err := manifest.ParseReport(described.GetReport())
	Must(t, err)
	want, err := manifest.Update(document, report)
	Must(t, err)
	if *update {
		Must(t, os.WriteFile(manifest.FileName, want, 0o644))
	} else if !bytes.Equal(document, want) {
		t.Errorf("frock.json differs from the code; run: go test ./plugins/%s -run Manifest -update", report.ID)
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
