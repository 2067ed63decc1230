//go:build !windows

package worktree

import "syscall"

// ownGroup starts git in its own process group, out of reach of a terminal's Ctrl-C, because git has to save a
// sub-agent's work after one.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
