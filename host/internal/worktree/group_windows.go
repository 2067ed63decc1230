package worktree

import "syscall"

// ownGroup keeps a console's Ctrl-C from git, which saves a child's work after one.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
