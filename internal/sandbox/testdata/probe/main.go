// Command probe tries the action that its arguments name, and prints "ok" or the error.
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func init() { runtime.LockOSThread() }

func main() {
	args := append(os.Args[1:], "")
	if err := try(args[0], args[1]); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("ok")
}

func try(action, target string) error {
	host := os.Getppid()
	switch action {
	case "nothing":
		return nil
	case "read":
		return second(os.ReadFile(target))
	case "write":
		return os.WriteFile(target, []byte("changed"), 0o600)
	case "list":
		return second(os.ReadDir(target))
	case "remove":
		return os.Remove(target)
	case "rename":
		return os.Rename(target, "taken")
	case "link":
		return os.Link(target, "taken")
	case "symlink":
		return os.Symlink(target, "taken")
	case "chmod":
		return os.Chmod(target, 0o666)
	case "chown":
		return os.Chown(target, os.Getuid(), -1)
	case "touch":
		return os.Chtimes(target, time.Now(), time.Now())
	case "truncate":
		return os.Truncate(target, 0)
	case "truncate by opening":
		return second(unix.Open(target, unix.O_ACCMODE|unix.O_TRUNC, 0))
	case "chmod itself":
		f, err := os.Open("/proc/self/exe")
		if err != nil {
			return err
		}
		return f.Chmod(0o755)
	case "tcp", "udp", "unix", "unixgram":
		conn, err := net.Dial(action, target)
		if err != nil {
			return err
		}
		return second(conn.Write([]byte("hello")))
	case "listen":
		return second(net.Listen("tcp", target))
	case "bind":
		return second(net.Listen("unix", target))
	case "start":
		return exec.Command("/proc/self/exe", "nothing").Run()
	case "execute":
		return syscall.Exec("/proc/self/exe", []string{"probe", "nothing"}, nil)
	case "execute at":
		return executeAt("/proc/self/exe")
	case "memfd":
		return second(unix.MemfdCreate("program", 0))
	case "kill":
		// SIGURG is harmless if the signal gets through, since Go programs ignore it.
		return unix.Kill(host, unix.SIGURG)
	case "tgkill":
		return unix.Tgkill(host, host, unix.SIGURG)
	case "sigio":
		return second(unix.FcntlInt(1, unix.F_SETOWN, host))
	case "prlimit":
		return unix.Prlimit(host, unix.RLIMIT_CORE, nil, new(unix.Rlimit))
	case "inspect":
		return second(os.ReadFile("/proc/" + strconv.Itoa(host) + "/cmdline"))
	case "outlive":
		return unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0)
	case "work":
		return work()
	case "describe":
		return describe()
	case "wait":
		fmt.Println("waiting")
		time.Sleep(time.Hour)
	}
	return errors.New("unknown action")
}

// work makes the system calls that an ordinary plugin needs, all of which the sandbox must allow.
func work() error {
	_, err := net.Listen("unix", "socket")
	return errors.Join(err,
		os.MkdirAll("a/b", 0o700),
		os.WriteFile("a/b/file", []byte("text"), 0o600),
		os.Rename("a/b/file", "a/b/renamed"),
		second(os.ReadFile("a/b/renamed")),
		second(os.ReadDir("a")),
		os.RemoveAll("a"),
		os.WriteFile(os.DevNull, []byte("text"), 0),
		unix.Kill(os.Getpid(), unix.SIGURG),
		unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGURG))
}

// describe prints what the process was started with.
func describe() error {
	input, err := io.ReadAll(os.Stdin)
	var inherited []int
	for fd := 3; fd < 1024; fd++ {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			inherited = append(inherited, fd)
		}
	}
	fmt.Printf("args=%s env=%s input=%q descriptors=%d signal=%d ",
		strings.Join(os.Args, ","), os.Environ(), input, inherited, deathSignal())
	return err
}

func second[T any](_ T, err error) error { return err }
