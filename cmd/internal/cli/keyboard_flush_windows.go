package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

func flush(tty *os.File) { _ = windows.FlushConsoleInputBuffer(windows.Handle(tty.Fd())) }
