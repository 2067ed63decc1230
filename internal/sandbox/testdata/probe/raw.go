package main

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func executeAt(path string) error {
	name, _ := unix.BytePtrFromString(path)
	argv, _ := syscall.SlicePtrFromStrings([]string{"probe", "nothing"})
	_, _, errno := unix.Syscall6(unix.SYS_EXECVEAT, 3, uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(&argv[0])), 0, unix.AT_EMPTY_PATH, 0)
	return errno
}

func deathSignal() int32 {
	var signal int32
	unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&signal)), 0)
	return signal
}
