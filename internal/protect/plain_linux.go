package protect

import (
	"slices"
	"syscall"
)

// JudgedByName reports whether a file's name alone decides if it may be read: the file has no other name,
// and is not a hidden file that has been mounted there. [Rules.MayRead] then needs no info about it, and
// [Rules.MayOpen] has no objection.
func (r *Rules) JudgedByName(stat *syscall.Stat_t) bool {
	//nolint:unconvert // The type of Dev depends on the architecture.
	id := fileID{uint64(stat.Dev), stat.Ino}
	return stat.Nlink == 1 && !slices.ContainsFunc(r.paths, func(p rule) bool { return p.info != nil && inodeOf(p.info).id == id })
}
