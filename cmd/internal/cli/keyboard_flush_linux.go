package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

func flush(tty *os.File) { _ = unix.IoctlSetInt(int(tty.Fd()), unix.TCFLSH, unix.TCIFLUSH) }
