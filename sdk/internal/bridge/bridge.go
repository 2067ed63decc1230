// Package bridge lets sdktest reach a plugin's wire handler without sdk exporting it.
package bridge

import (
	"log/slog"

	"github.com/frockhost/frockhost/internal/wire"
)

// Handler returns the handler that serves plugin, an *sdk.Plugin. Package sdk sets it.
var Handler func(plugin any, log *slog.Logger) wire.Handler
