package project

import "golang.org/x/sys/unix"

// birthOf returns when a folder was made, in Unix nanoseconds, or 0 if the file system does not say.
func birthOf(dir string) int64 {
	var s unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_BTIME, &s); err != nil || s.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return s.Btime.Sec*1e9 + int64(s.Btime.Nsec)
}
