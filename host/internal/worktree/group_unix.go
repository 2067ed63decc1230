//go:build !windows

package worktree

import "syscall"

// ownGroup keeps a terminal's Ctrl-C from git, which saves a child's work after one.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
