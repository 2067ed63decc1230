package guest

import (
	"io"
	"log/slog"
	"strings"
)

// NewLogger returns a logger that writes go-plugin's JSON lines, which the host reads from a plugin's
// standard error as records with levels.
func NewLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			switch {
			case len(groups) > 0:
			case a.Key == slog.TimeKey:
				return slog.Attr{} // The host adds its own timestamp.
			case a.Key == slog.LevelKey:
				return slog.String("@level", strings.ToLower(a.Value.String()))
			case a.Key == slog.MessageKey:
				a.Key = "@message"
			}
			return a
		},
	}))
}
