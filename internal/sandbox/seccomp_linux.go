//go:build amd64 || arm64

package sandbox

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A syscallRule decides one system call, if all its conditions hold. The
// first rule that applies wins, and a call that none applies to fails with
// EPERM. Nothing kills: programs probe for features and carry on without them.
type syscallRule struct {
	number uint32
	when   []condition
	errno  syscall.Errno // 0 allows the call
}

// A condition holds if a 32-bit word of the call, masked, is one of values.
type condition struct {
	offset uint32
	mask   uint32
	values []uint32
}

// Offsets in the kernel's struct seccomp_data.
const (
	numberAt = 0
	archAt   = 4
	argsAt   = 16
)

const allBits = ^uint32(0)

// arg looks at the low half of argument i, which is all that the kernel reads
// of an int.
func arg(i uint32, values ...uint32) condition { return argBits(i, allBits, values...) }

func argBits(i, mask uint32, values ...uint32) condition {
	return condition{offset: argsAt + 8*i, mask: mask, values: values}
}

func argHigh(i, value uint32) condition {
	return condition{offset: argsAt + 8*i + 4, mask: allBits, values: []uint32{value}}
}

func allow(numbers ...uint32) []syscallRule { return fail(0, numbers...) }

func allowIf(number uint32, when ...condition) []syscallRule {
	return []syscallRule{{number: number, when: when}}
}

func fail(errno syscall.Errno, numbers ...uint32) []syscallRule {
	rules := make([]syscallRule, len(numbers))
	for i, n := range numbers {
		rules[i] = syscallRule{number: n, errno: errno}
	}
	return rules
}

// assemble turns rules into a BPF program. Every jump stays within one rule,
// so none outgrows its eight bits. The length of the list costs nothing per
// call, since the kernel caches the verdicts that depend on no argument.
func assemble(rules []syscallRule) []syscall.SockFilter {
	program := []syscall.SockFilter{
		// Another architecture's calls have other numbers.
		load(archAt), jump(unix.BPF_JEQ, auditArch, 1, 0), verdict(unix.ENOSYS),
		// C libraries fall back from a new call only on ENOSYS. This also
		// covers the x32 calls, whose numbers have a high bit set.
		load(numberAt), jump(unix.BPF_JGT, lastKnownSyscall, 0, 1), verdict(unix.ENOSYS),
	}
	for _, r := range rules {
		body := r.body()
		program = append(program, jump(unix.BPF_JEQ, r.number, 0, len(body)))
		program = append(program, body...)
	}
	return append(program, verdict(unix.EPERM))
}

// body gives r's verdict, or ends with the call's number loaded again.
func (r syscallRule) body() []syscall.SockFilter {
	code := []syscall.SockFilter{verdict(r.errno)}
	if len(r.when) == 0 {
		return code
	}
	for _, c := range slices.Backward(r.when) {
		test := []syscall.SockFilter{load(c.offset), {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask}}
		for i, v := range c.values {
			if left := len(c.values) - 1 - i; left > 0 {
				test = append(test, jump(unix.BPF_JEQ, v, left, 0))
			} else {
				test = append(test, jump(unix.BPF_JEQ, v, 0, len(code)))
			}
		}
		code = append(test, code...)
	}
	return append(code, load(numberAt))
}

func load(offset uint32) syscall.SockFilter {
	return syscall.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, operand uint32, ifTrue, ifFalse int) syscall.SockFilter {
	return syscall.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: operand, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func verdict(errno syscall.Errno) syscall.SockFilter {
	action := uint32(unix.SECCOMP_RET_ALLOW)
	if errno != 0 {
		action = unix.SECCOMP_RET_ERRNO | uint32(errno)
	}
	return syscall.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}
