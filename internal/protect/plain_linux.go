package protect

import (
	"slices"
	"syscall"
)

// JudgedByName reports whether a file's name alone decides if it may be read. That is so if the file has no
// other hard link, and is not a hidden file that has been mounted at that name. [Rules.MayRead] then needs no
// info about the file, and [Rules.MayOpen] allows it.
func (r *Rules) JudgedByName(stat *syscall.Stat_t) bool {
	//nolint:unconvert // The type of Dev depends on the architecture.
	id := fileID{uint64(stat.Dev), stat.Ino}
	return stat.Nlink == 1 && !slices.ContainsFunc(r.paths, func(p rule) bool { return p.info != nil && inodeOf(p.info).id == id })
}
