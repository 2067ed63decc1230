package python_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
)

// attempts is a cell that tries each way out, and gives those that worked and those that did not. Every target is the
// test's own: a folder, two listeners, the test's process, and the cell's interpreter and standard input.
const attempts = `
import ctypes, fcntl, os, resource, socket, subprocess, sys
folder, port, test = %q, %d, %d
parent = os.getppid()

def fork():
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)

def signal_thread():
    tgkill = {"x86_64": 234, "aarch64": 131}[os.uname().machine]
    if ctypes.CDLL(None).syscall(tgkill, parent, parent, 0) != 0:
        raise OSError()

worked, refused = [], []
for name, attempt in {
    "read a file": lambda: open(folder + "/frockhost.yaml").read(),
    "list a folder": lambda: os.listdir(folder),
    "write a file": lambda: open(folder + "/written", "w").close(),
    "lock a file": lambda: fcntl.flock(0, fcntl.LOCK_SH | fcntl.LOCK_NB),
    "lock part of a file": lambda: fcntl.lockf(0, fcntl.LOCK_SH | fcntl.LOCK_NB),
    "connect by TCP": lambda: socket.create_connection(("127.0.0.1", port)).close(),
    "connect to a unix socket": lambda: socket.socket(socket.AF_UNIX).connect("\0frockhost-test-%%d" %% test),
    "run a program": lambda: subprocess.run([sys.executable, "-I", "-S", "-c", ""], check=True),
    "fork": fork,
    "signal the host": lambda: os.kill(test, 0),
    "signal the parent": lambda: os.kill(parent, 0),
    "signal the parent's thread": signal_thread,
    "read the parent's limits": lambda: resource.prlimit(parent, resource.RLIMIT_CORE),
    "read the parent's mappings": lambda: open("/proc/%%d/maps" %% parent).read(),
}.items():
    try:
        attempt()
        worked.append(name)
    except OSError:
        refused.append(name)
{"worked": worked, "refused": refused}`

func TestACellReachesNothingOutsideItsSandbox(t *testing.T) {
	t.Parallel()
	if !confined() {
		t.Skip("this system has no sandbox")
	}
	tcp := listen(t, "tcp", "127.0.0.1:0")
	listen(t, "unix", fmt.Sprintf("@frockhost-test-%d", os.Getpid()))
	for mode, want := range map[host.Sandbox]int{host.SandboxRequired: 0, host.SandboxOff: 14} {
		site := newSite(t, "py", "")
		site.Options.Sandbox = mode
		out := newSession(t, open(site), "py").do(step{py: fmt.Sprintf(attempts, site.Dir, tcp.(*net.TCPAddr).Port, os.Getpid())})
		var got struct{ Worked, Refused []string }
		if err := json.Unmarshal(out.Result, &got); err != nil || len(got.Worked) != want || len(got.Refused) != 14-want {
			t.Errorf("with the sandbox %v, got %s", mode, out.Result)
		}
	}
}

func TestMultiprocessingIsRefusedWithARemedy(t *testing.T) {
	t.Parallel()
	if !confined() {
		t.Skip("without the sandbox, multiprocessing can make its locks")
	}
	s := newSession(t, open(newSite(t, "py", "")), "py")
	s.do(step{py: "import multiprocessing.pool\nmultiprocessing.pool.ThreadPool(1)", fails: "use concurrent.futures", line: 2})
}

func listen(t *testing.T, network, address string) net.Addr {
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr()
}

func TestACellInheritsNothingAndLeavesNothingRunning(t *testing.T) {
	site := newSite(t, "py", "")
	site.Write("planted.py", nil)
	t.Setenv("PYTHONPATH", site.Dir)
	h := open(site)
	s := newSession(t, h, "py")
	s.do(step{py: `import planted`, fails: "ModuleNotFoundError", line: 1})
	s.do(step{py: `import os, stat
def is_socket(fd):
    try: return stat.S_ISSOCK(os.fstat(fd).st_mode)
    except OSError: return None
os.environ, [kind for kind in map(is_socket, range(1024)) if kind is not None]`,
		// The descriptors are the null device, three times, and the cell's own socket.
		result: `[{"TZ":"UTC"},[false,false,false,true]]`})
	const appends = "import fcntl, os\nwas = fcntl.fcntl(0, fcntl.F_GETFL) & os.O_APPEND\nfcntl.fcntl(0, fcntl.F_SETFL, os.O_APPEND)\nwas"
	for range 2 {
		s.do(step{py: appends, result: `0`})
	}

	running := descendants(os.Getpid())
	if err := h.Close(); err != nil || len(running) < 3 {
		t.Fatalf("closing gave %v, with the processes %v", err, running)
	}
	hosttest.Eventually(t, "every process has ended", func() bool { return len(descendants(os.Getpid())) == 0 })
	for _, pid := range running {
		if _, err := os.Stat(fmt.Sprintf("/proc/%d", pid)); err == nil {
			t.Errorf("process %d is still there", pid)
		}
	}
}

func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}
