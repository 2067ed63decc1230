//go:build amd64 || arm64

package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// daemon is a shell script that leaves behind an orphan which holds the output open. The orphan starts a
// session of its own where the sandbox allows that.
const daemon = `( (setsid sh -c 'echo up; exec sleep 600' || { echo up; exec sleep 600; }) 2>/dev/null & ); `

func TestTheProcessTreeEndsTogether(t *testing.T) {
	test := func(t *testing.T, s system, mode Mode) {
		p := shell(t, "/", daemon+"read go")
		p.Mode = mode
		for want, end := range map[int]func(session){137: session.Kill, 0: func(run session) { fmt.Fprintln(run.in) }} {
			run := open(t, s, p)
			run.expect(t, "up")
			end(run)
			if _, exit := run.finish(t); exit != want {
				t.Errorf("got %d, want %d", exit, want)
			}
			if _, _, err := run.Usage(); !errors.Is(err, os.ErrProcessDone) {
				t.Errorf("usage after the end: %v", err)
			}
		}
	}
	eachSystem(t, func(t *testing.T, s system) { test(t, s, Required) })
	t.Run("off", func(t *testing.T) { test(t, confining(t), Off) })
}

// init lets the test binary act as a host when a test asks for that, before TestMain builds anything.
func init() {
	s := thisSystem()
	switch os.Getenv("SANDBOX_TEST_HOST") {
	case "":
		return
	case "none":
		s = withoutNamespaces(s)
	}
	f, err := s.startProgram(Program{
		Argv: []string{"/bin/sh", "-c", daemon + "sleep 600"}, Env: []string{"PATH=/usr/bin:/bin"},
		Stdout: os.Stdout, Proxy: os.Getenv("SANDBOX_TEST_HOST") == "proxy",
	})
	if err != nil {
		fmt.Println(err)
		os.Exit(0)
	}
	<-f.Done()
	os.Exit(0)
}

func TestTheProcessTreeDiesWithTheHost(t *testing.T) {
	confining(t)
	for _, kind := range []string{"this", "none"} {
		host := exec.Command(self)
		host.Env = []string{"SANDBOX_TEST_HOST=" + kind}
		out, err := host.StdoutPipe()
		check(t, err)
		check(t, host.Start())
		run := session{out: bufio.NewReader(out)}
		run.expect(t, "up")
		check(t, host.Process.Kill())
		// The daemon holds the output open, so reading ends only when the daemon has died.
		_, err = io.ReadAll(run.out)
		check(t, err)
		_ = host.Wait()
	}
}

func TestKernelThatRefusesNamespaces(t *testing.T) {
	isolating(t)
	// The test lowers the limit inside a user namespace that it makes for itself, so the machine's limit is not
	// changed.
	host := exec.Command(tool(t, "unshare"), "-Ur", "sh", "-c",
		`echo 0 >/proc/sys/user/max_user_namespaces && SANDBOX_TEST_HOST=proxy exec "$0"`, os.Args[0])
	output, err := host.CombinedOutput()
	if err != nil {
		t.Skipf("cannot set the limit: %s", output)
	}
	if got := string(output); !strings.Contains(got, "the http or tcp grant needs") || !strings.Contains(got, "user.max_user_namespaces") {
		t.Errorf("got %q", got)
	}
}

func TestUsageCountsDaemonsAndTheDead(t *testing.T) {
	for _, s := range []system{withoutNamespaces(confining(t)), isolating(t)} {
		run := open(t, s, shell(t, "/", `sh -c 'i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done'; echo spun; read go
			(sh -c 'x=$(head -c 16000000 /dev/zero | tr "\0" x); echo held; sleep 600; echo $x' &); read go`))
		run.expect(t, "spun")
		cpu, before, err := run.Usage()
		check(t, err)
		fmt.Fprintln(run.in)
		run.expect(t, "held")
		_, after, err := run.Usage()
		check(t, err)
		if cpu < 10*time.Millisecond || before > 8<<20 || after < 15<<20 {
			t.Errorf("got %v, and %d bytes and then %d", cpu, before, after)
		}
	}
}

func TestProgramIsKeptFromOtherProcesses(t *testing.T) {
	other := exec.Command(tool(t, "sleep"), "600")
	check(t, other.Start())
	defer func() { _ = other.Process.Kill(); _ = other.Wait() }()
	eachSystem(t, func(t *testing.T, s system) {
		for _, script := range []string{"kill -0 %d", "cat /proc/%d/cmdline", "cat /proc/$PPID/environ # %d"} {
			p := shell(t, "/", fmt.Sprintf(script, other.Process.Pid))
			fails(t, s, p)
			p.Mode = Off
			succeeds(t, s, p)
		}
	})
}

func TestProgramHasNoPrivileges(t *testing.T) {
	s := isolating(t)
	status := succeeds(t, s, shell(t, "/", "cat /proc/self/status; ls /proc/self/fd | xargs"))
	for _, want := range []string{"CapPrm:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1", "\n0 1 2 3"} {
		if !strings.Contains(status, want) || !strings.HasSuffix(status, " 3") {
			t.Errorf("no %q in %s", want, status)
		}
	}
	p := shell(t, "/", tool(t, "unshare")+" -U true")
	fails(t, s, p)
	p.Mode = Off
	succeeds(t, s, p)
}

func TestProgramCannotOpenATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	check(t, unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPTN)
	check(t, err)
	eachSystem(t, func(t *testing.T, s system) {
		p := shell(t, "/", fmt.Sprintf("echo x >/dev/pts/%d", n))
		fails(t, s, p)
		p.Mode = Off
		succeeds(t, s, p)
	})
}

func greet(t *testing.T, l net.Listener) {
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			fmt.Fprintln(conn, "hello")
			conn.Close()
		}
	}()
}

func TestProgramNetwork(t *testing.T) {
	dir := folder(t)
	// The test changes into the folder so that it can name its socket by a path short enough for a socket
	// address.
	t.Chdir(dir)
	dial := func(network, address string) Program {
		p := shell(t, dir, "")
		p.Roots, p.Memory = []Root{{dir, true}}, 0
		binary, err := os.Executable()
		check(t, err)
		p.Argv, p.Env = []string{binary}, []string{"SANDBOX_TEST_DIAL=" + network + " " + address}
		return p
	}
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", "socket"}, {"unix", "@" + t.Name() + fmt.Sprint(os.Getpid())}} {
		l, err := net.Listen(at[0], at[1])
		check(t, err)
		greet(t, l)
		p := dial(at[0], l.Addr().String())
		eachSystem(t, func(t *testing.T, s system) { fails(t, s, p) })
		p.Mode = Off
		succeeds(t, confining(t), p)
	}

	p := dial("tcp", ProxyAddress)
	p.Proxy, p.Mode = true, BestEffort
	for _, s := range []system{withoutNamespaces(confining(t)), isolating(t)} {
		run := open(t, s, p)
		greet(t, run.Sockets().Proxy)
		t.Cleanup(run.Sockets().Close)
		run.expect(t, "hello")
	}
}

func TestTheProcessTreeCanTalkToItself(t *testing.T) {
	s := isolating(t)
	addresses := []string{`{host: "127.0.0.1", port: 8080}`}
	if s.landlock >= abiUnixSockets {
		addresses = append(addresses, `{path: "socket"}`)
	}
	for _, address := range addresses {
		p := shell(t, "", "")
		p.Dir, p.Argv = p.Own[0], []string{tool(t, "node"), "-e", `const net = require("net"), at = ` + address + `;
			net.createServer(() => process.exit(0)).listen(at, () => net.connect(at)); process.exitCode = 1`}
		succeeds(t, s, p)
	}
}

// init lets the test binary act as a confined program that connects to the address in its arguments.
func init() {
	network, address, ok := strings.Cut(os.Getenv("SANDBOX_TEST_DIAL"), " ")
	if !ok {
		return
	}
	conn, err := net.Dial(network, address)
	if err == nil {
		_, err = io.Copy(os.Stdout, conn)
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	// unix.Exit is used because os.Exit would wait a second for the race detector.
	unix.Exit(0)
}
