package guest

import (
	"log/slog"
	"strings"
	"testing"
)

func TestHostLoggerWritesWhatGoPluginReads(t *testing.T) {
	var out strings.Builder
	NewLogger(&out).Debug("two\nlines", "n", 1, slog.Group("reply", "msg", "kept"))
	const want = `{"@level":"debug","@message":"two\nlines","n":1,"reply":{"msg":"kept"}}` + "\n"
	if out.String() != want {
		t.Errorf("got %s, want %s", &out, want)
	}
}
