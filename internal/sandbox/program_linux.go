//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/keeper"
	"github.com/frockhost/frockhost/internal/sandbox/launcher"
)

// tryNamespaces returns why this system has none. Only trying tells: some
// systems make them and then refuse the mounts.
func tryNamespaces() error { return try(&Program{}, &keeper.Plan{Isolated: true}) }

// tryViews returns why this system has none. Its view is mounted on /proc, which is
// sure to exist and is then covered, so the view need not be served.
func tryViews() error {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_ = device.Close()
	return try(&Program{Views: []View{{Root{Path: "/proc"}, unserved{}}}},
		&keeper.Plan{Isolated: true, Mounts: []keeper.Mount{{Path: "/proc", Kind: keeper.ReadOnlyView}}})
}

type unserved struct{}

func (unserved) Serve(device int, _ []string) (<-chan struct{}, error) {
	done := make(chan struct{})
	close(done)
	return done, unix.Close(device)
}

func try(p *Program, plan *keeper.Plan) error {
	f, err := startKeeper(p, plan, nil)
	if err != nil {
		return err
	}
	if code, err := f.Wait(); err != nil || code != 0 {
		return cmp.Or(err, fmt.Errorf("a trial ended with status %d", code))
	}
	return nil
}

// Check returns an *UnavailableError or a *NamespaceError if p's mode asks for
// more than this system has, or an error for a path that cannot be granted. It
// runs nothing of the program.
func (p *Program) Check() error {
	_, _, err := thisSystem().prepare(p)
	return err
}

// StartProgram runs p if Check allows it, and returns once the program runs.
func StartProgram(p Program) (*Family, error) { return thisSystem().startProgram(p) }

// prepare returns p's layout, which is nil under Off, and whether it gets namespaces.
func (s system) prepare(p *Program) (l *layout, isolated bool, err error) {
	if err := cmp.Or(s.admit(p.Mode), p.validate()); err != nil || p.Mode == Off {
		return nil, false, err
	}
	if l, err = newLayout(p); err != nil {
		return nil, false, err
	}
	if len(p.Views) > 0 {
		return l, true, s.views()
	}
	cause := s.namespaces()
	switch {
	case cause == nil || p.Mode == BestEffort:
	case l.exposed != "":
		err = &NamespaceError{Need: "workspace", Path: l.exposed, Reason: cause.Error()}
	case p.Proxy:
		err = &NamespaceError{Need: "http", Reason: cause.Error()}
	}
	return l, cause == nil, err
}

func (s system) startProgram(p Program) (f *Family, err error) {
	if len(p.Argv) == 0 {
		return nil, errNoProgram
	}
	l, isolated, err := s.prepare(&p)
	if err != nil {
		return nil, err
	}
	plan := &keeper.Plan{Argv: p.Argv, Env: p.Env, Dir: p.Dir, Isolated: isolated}
	plan.Launch = launcher.Plan{ByPath: true, DropPrivileges: l != nil, Limits: programLimits(p.Memory, isolated)}
	if l != nil && s.seccomp {
		plan.Launch.Filter = assemble(programSyscalls(s.landlock, isolated, p.Proxy))
	}
	var rules *os.File
	if l != nil && s.landlock > 0 {
		if rules, err = newRuleset(handledForPrograms(s.landlock), l.rules()); err != nil {
			return nil, fmt.Errorf("cannot prepare the Landlock rules: %w", err)
		}
		defer rules.Close()
		plan.Launch.Landlock = true
	}
	if !isolated {
		return withHostProxy(p, func(env []string) (*Family, error) {
			plan.Env = env
			return startKeeper(&p, plan, rules)
		})
	}

	if p.Proxy {
		plan.Listen = netip.MustParseAddrPort(ProxyAddress)
	}
	plan.Mounts, plan.Allow = l.mounts(), l.keeperRules(handledForPrograms(s.landlock).Handled_access_fs)
	lent, err := lend(plan.Mounts, p.Trusted)
	if err == nil {
		f, err = startKeeper(&p, plan, rules)
	}
	if err != nil {
		lent.Release()
		return nil, err
	}
	f.after(lent.Release)
	return f, nil
}

// after puts off Done until cleanUp has run, which it does once the processes are gone.
func (f *Family) after(cleanUp func()) {
	gone, done := f.done, make(chan struct{})
	f.done = done
	go func() {
		<-gone
		cleanUp()
		close(done)
	}()
}

// viewGrace bounds the wait for a view to close its files. The kernel ends a view with its last
// process, unless one from outside has entered the program's namespace.
const viewGrace = time.Second

// serveViews gives each view's device to its server as the keeper sends it. The keeper cannot finish
// without them, since it mounts other folders inside the views.
func (f *Family) serveViews(control *net.UnixConn, views []View, mounts []keeper.Mount) error {
	var mountPoints []string
	for _, m := range mounts {
		mountPoints = append(mountPoints, m.Path)
	}
	for _, m := range mounts {
		if !m.Kind.IsView() {
			continue
		}
		device, err := receive(control)
		if err != nil {
			return err
		}
		server := views[slices.IndexFunc(views, func(v View) bool { return v.Path == m.Path })].Server
		served, err := server.Serve(device, mountPoints)
		if err != nil {
			return err
		}
		f.after(func() {
			select {
			case <-served:
			case <-time.After(viewGrace):
			}
		})
	}
	return nil
}

func programLimits(memory int64, isolated bool) []launcher.Limit {
	list := []launcher.Limit{{Resource: unix.RLIMIT_CORE, Max: 0}, {Resource: unix.RLIMIT_NOFILE, Max: 8192}}
	if isolated { // elsewhere it would count all of the user's
		list = append(list, launcher.Limit{Resource: unix.RLIMIT_NPROC, Max: 4096})
	}
	if memory > 0 {
		list = append(list, launcher.Limit{Resource: unix.RLIMIT_DATA, Max: dynamicData(memory)})
	}
	return list
}

// startKeeper starts a keeper and waits for its verdict. rules may be nil.
func startKeeper(p *Program, plan *keeper.Plan, rules *os.File) (*Family, error) {
	control, theirs, err := controlPair()
	if err != nil {
		return nil, err
	}
	child, status, err := spawnKeeper(p, plan.Isolated, theirs, rules)
	_ = theirs.Close()
	if err != nil {
		_ = control.Close()
		return nil, err
	}
	defer status.Close()
	go func() {
		<-child.Done()
		_ = control.Close()
	}()

	f := &Family{child: child, done: child.Done(), kill: func() { _ = control.CloseWrite() }}
	proc, pid, limit := "/proc", child.PID(), p.Memory
	if plan.Isolated {
		f.kill = child.Kill // and the kernel ends the namespace
		proc, pid = "/proc/"+strconv.Itoa(pid)+"/root/proc", 1
	}
	f.measure = func() (time.Duration, int64, error) { return keeper.Usage(proc, pid, limit) }

	err = gob.NewEncoder(control).Encode(plan)
	if err == nil {
		err = f.serveViews(control, p.Views, plan.Mounts)
	}
	if err == nil && plan.Listen.IsValid() {
		f.listener, err = receiveListener(control)
	}
	if err != nil {
		f.Kill()
	}
	failure, readErr := io.ReadAll(status)
	if err = cmp.Or(err, readErr); err == nil && len(failure) == 0 {
		return f, nil
	}
	f.Kill()
	<-f.Done()
	if f.listener != nil {
		_ = f.listener.Close()
	}
	if len(failure) == 0 {
		return nil, fmt.Errorf("cannot hear from the keeper: %w", err)
	}
	errno, step := parseReport(string(failure))
	if step == launcher.StepExecute {
		return nil, fmt.Errorf("cannot execute %s: %w%s", p.Argv[0], errno, programHints[errno])
	}
	return nil, fmt.Errorf("cannot %s: %w", step, errno)
}

var programHints = map[syscall.Errno]string{
	unix.EACCES: " (it is not executable, or it or its interpreter is outside what the program may read)",
	unix.ENOENT: " (it or its interpreter is not installed)",
}

var namespaceHints = map[syscall.Errno]string{
	unix.ENOSPC: "the limit in user.max_user_namespaces, or one beside it, is reached",
	unix.EPERM:  "the kernel's settings or a container forbid them",
	unix.EINVAL: "the kernel is built without them",
}

// spawnKeeper returns the keeper, and the pipe on which it reports a failure.
func spawnKeeper(p *Program, isolated bool, control, rules *os.File) (*Child, *os.File, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	defer null.Close()
	status, report, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer report.Close()

	sys := detached()
	if isolated {
		sys.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC
		sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		sys.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_READ_SEARCH}
	}
	child, err := startChild(self, []string{"frockhost-keeper"}, &os.ProcAttr{
		Dir: "/",
		Env: []string{keeper.Env},
		// In the keeper's order. What an init prints before it takes over is lost.
		Files: []*os.File{null, null, null, control, report, cmp.Or(rules, null), cmp.Or(p.Stdin, null), cmp.Or(p.Stdout, null), cmp.Or(p.Stderr, null)},
		Sys:   sys,
	})
	if err != nil {
		_ = status.Close()
		if errno, _ := errors.AsType[syscall.Errno](err); isolated && namespaceHints[errno] != "" {
			return nil, nil, fmt.Errorf("cannot create namespaces: %s (%w)", namespaceHints[errno], errno)
		}
		return nil, nil, fmt.Errorf("cannot start the keeper: %w", err)
	}
	return child, status, nil
}

func controlPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "control"), os.NewFile(uintptr(fds[1]), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	ours, _ = conn.(*net.UnixConn) // as its socket is
	return ours, theirs, nil
}

// receive returns the next descriptor that the keeper sends.
func receive(control *net.UnixConn) (int, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) == 0 {
		return 0, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}

func receiveListener(control *net.UnixConn) (net.Listener, error) {
	fd, err := receive(control)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "proxy")
	defer file.Close()
	return net.FileListener(file)
}
