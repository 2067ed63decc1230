package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

func flush(tty *os.File) { _ = unix.IoctlSetPointerInt(int(tty.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH) }
