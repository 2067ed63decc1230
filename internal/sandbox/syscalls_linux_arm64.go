package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// archSyscalls is empty: arm64 has only the calls that all architectures share.
func archSyscalls() []syscallRule { return nil }

func archProgramSyscalls(bool) []syscallRule { return nil }

// archForks is empty, since arm64 starts every process with clone.
var archForks []uint32
