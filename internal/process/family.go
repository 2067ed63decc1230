package process

import (
	"time"

	"github.com/hashicorp/go-hclog"
)

// FamilyLimits bound a program and its descendants together. A zero limit is none.
type FamilyLimits struct {
	Memory int64
	CPU    time.Duration // the share that each call adds
	// Calls returns how many calls have begun since it was last asked, and how many are in flight.
	Calls func() (begun, open int64)
}

// A Folder is a private temporary folder. If the host is killed, the next one removes it.
type Folder struct{ folder *folder }

// NewFolder makes a folder. The caller removes it.
func NewFolder(logger hclog.Logger) (*Folder, error) {
	sweepOnce(logger)
	f, err := newFolder()
	if err != nil {
		return nil, err
	}
	return &Folder{f}, nil
}

// Path returns the folder's path. It holds a lock, so a program is given only folders below it.
func (f *Folder) Path() string { return f.folder.path }

// Remove deletes the folder, once nothing runs in it.
func (f *Folder) Remove() error { return f.folder.remove() }
