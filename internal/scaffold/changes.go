package scaffold

import "github.com/frockhost/frockhost/internal/hostfs"

// Changes is [hostfs.Changes].
type Changes = hostfs.Changes
