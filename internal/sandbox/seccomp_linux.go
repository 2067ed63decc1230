//go:build amd64 || arm64

package sandbox

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A syscallRule decides the outcome of one system call, if all its conditions hold. The first rule that applies
// wins, and a call that no rule applies to fails with EPERM. No rule kills the process, because programs probe
// for features and carry on without them.
type syscallRule struct {
	number uint32
	when   []condition
	// errno is the error that the call fails with, or 0 to allow the call.
	errno syscall.Errno
}

// A condition tests one 32-bit word of a system call's arguments. It holds if the word, after masking, equals
// one of values.
type condition struct {
	offset uint32
	mask   uint32
	values []uint32
}

// These are the offsets of the fields in the kernel's struct seccomp_data.
const (
	numberAt = 0
	archAt   = 4
	argsAt   = 16
)

const allBits = ^uint32(0)

// arg returns the condition that argument i is one of values. It tests only the low 32 bits, which is all that
// the kernel reads of an int.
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

// assemble turns rules into a BPF program. Every jump stays within one rule, so no jump outgrows its eight
// bits. A long list of rules does not slow calls down, since the kernel caches the verdicts that depend on no
// argument.
func assemble(rules []syscallRule) []syscall.SockFilter {
	program := []syscall.SockFilter{
		// A call made for another architecture is refused, since its number would mean a different call.
		load(archAt), jump(unix.BPF_JEQ, auditArch, 1, 0), verdict(unix.ENOSYS),
		// A call newer than the rules know fails with ENOSYS, the only error on which C libraries fall back to
		// an older call. This also covers the x32 calls, whose numbers have a high bit set.
		load(numberAt), jump(unix.BPF_JGT, lastKnownSyscall, 0, 1), verdict(unix.ENOSYS),
	}
	for _, r := range rules {
		body := r.body()
		program = append(program, jump(unix.BPF_JEQ, r.number, 0, len(body)))
		program = append(program, body...)
	}
	return append(program, verdict(unix.EPERM))
}

// body returns the BPF instructions of one rule. They return the rule's verdict if its conditions hold, and
// otherwise load the call's number again for the next rule.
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
