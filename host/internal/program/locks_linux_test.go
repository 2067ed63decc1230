package program

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// operate is the main function of a confined test program. For each input line "VERB N" it does that operation
// on its descriptor number N of the file at path.
func operate(path string) {
	fds := map[string]int{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, n, _ := strings.Cut(lines.Text(), " ")
		if fds[n] == 0 {
			fds[n] = must(unix.Open(path, unix.O_RDWR, 0))
		}
		fd, first := fds[n], unix.Flock_t{Type: unix.F_WRLCK, Len: 1}
		var err error
		switch verb {
		case "lock":
			err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &first)
		case "wait":
			fmt.Println("waiting")
			err = unix.FcntlFlock(uintptr(fd), unix.F_SETLKW, &first)
		case "test":
			err = unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &first)
			if first.Type != unix.F_UNLCK {
				err = unix.EAGAIN
			}
		case "flock":
			err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		case "close":
			err, fds[n] = unix.Close(fd), 0
		case "share":
			_, err = unix.Mmap(fd, 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		case "copy":
			_, err = unix.Mmap(fd, 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
		}
		fmt.Println(err)
	}
}

func startOperating(t *testing.T, s Spec, path string) *live {
	s.Read = []string{must(os.Executable())}
	return startLive(t, s, s.Read[0], "operate", path)
}

func TestLocksHoldAcrossTheEdgeOfAView(t *testing.T) {
	const granted, busy = "<nil>", "resource temporarily unavailable"
	s := viewSpec(t, writeAll, "db")
	outside := must(os.OpenFile(in(s, "db"), os.O_RDWR, 0))
	defer outside.Close()
	lock := func(kind int16) error {
		return unix.FcntlFlock(outside.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Len: 1})
	}
	p := startOperating(t, s, "db")

	equal(t, p.ask("lock 1"), granted)
	equal(t, fmt.Sprint(lock(unix.F_WRLCK)), busy)
	// A process's own lock does not block it through a second descriptor.
	equal(t, p.ask("lock 2")+p.ask("test 2"), granted+granted)
	// Closing any one of its descriptors for a file releases all of a process's record locks on that file.
	equal(t, p.ask("close 2"), granted)
	check(t, lock(unix.F_WRLCK))
	equal(t, p.ask("lock 1")+p.ask("test 1"), busy+busy)

	equal(t, p.ask("wait 1"), "waiting")
	check(t, lock(unix.F_UNLCK))
	equal(t, p.line(), granted)

	equal(t, p.ask("flock 1")+p.ask("flock 2"), granted+busy)
	equal(t, fmt.Sprint(unix.Flock(int(outside.Fd()), unix.LOCK_SH|unix.LOCK_NB)), busy)

	waiter := startOperating(t, s, "db")
	equal(t, waiter.ask("wait 1"), "waiting")
	waiter.stop()
	p.stop()
	check(t, lock(unix.F_WRLCK))
	check(t, unix.Flock(int(outside.Fd()), unix.LOCK_SH|unix.LOCK_NB))
}

func TestASharedMappingNeedsADirectGrant(t *testing.T) {
	p := startOperating(t, viewSpec(t, writeAll, "data/db"), "data/db")
	equal(t, p.ask("copy 1"), "<nil>")
	refusal := p.ask("share 1")
	equal(t, refusal, "no such device")
	contains(t, adviceOn(t, p.Process, refusal), "direct: true")
	equal(t, adviceOn(t, p.Process, "no such file"), "")

	p = startOperating(t, viewSpec(t, "workspace: [{path: ., access: write}, {path: data, access: write, direct: true}]", "data/db"), "data/db")
	equal(t, p.ask("share 1"), "<nil>")
}
