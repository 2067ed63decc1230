//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frockhost/frockhost/internal/sandbox/launcher"
	"github.com/frockhost/frockhost/internal/sandbox/supervisor"
)

// tryNamespaces returns why this system cannot give a program namespaces, or nil. Only trying tells, since some
// systems make the namespaces and then refuse the mounts.
func tryNamespaces() error { return try(&Program{}, &supervisor.Plan{Isolated: true}) }

// tryViews returns why this system cannot give a program a FUSE view, or nil. The test view is mounted on
// /proc, which is sure to exist and is covered straight afterwards, so nobody needs to serve the view.
func tryViews() error {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_ = device.Close()
	return try(&Program{Views: []View{{Root{Path: "/proc"}, unserved{}}}},
		&supervisor.Plan{Isolated: true, Mounts: []supervisor.Mount{{Path: "/proc", Kind: supervisor.ReadOnlyView}}})
}

type unserved struct{}

func (unserved) Serve(device int, _ []string) (<-chan struct{}, error) {
	done := make(chan struct{})
	close(done)
	return done, unix.Close(device)
}

func try(p *Program, plan *supervisor.Plan) error {
	f, err := startSupervisor(p, plan, nil)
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
func StartProgram(p Program) (*ProcessTree, error) { return thisSystem().startProgram(p) }

// prepare checks that p can run on this system. It returns p's file system layout, which is nil if the sandbox
// is off, and whether p gets namespaces.
func (s system) prepare(p *Program) (l *layout, isolated bool, err error) {
	if err := cmp.Or(s.admit(p.Mode), p.validate()); err != nil || p.Mode == Off {
		return nil, false, err
	}
	l, err = newLayout(p)
	if err != nil {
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
		err = &NamespaceError{Need: "http or tcp", Reason: cause.Error()}
	}
	return l, cause == nil, err
}

func (s system) startProgram(p Program) (f *ProcessTree, err error) {
	if len(p.Argv) == 0 {
		return nil, errNoProgram
	}
	l, isolated, err := s.prepare(&p)
	if err != nil {
		return nil, err
	}
	plan := &supervisor.Plan{Argv: p.Argv, Env: p.Env, Dir: p.Dir, Isolated: isolated}
	plan.Launch = launcher.Plan{ByPath: true, DropPrivileges: l != nil, Limits: programLimits(p.Memory, isolated)}
	switch {
	case l == nil || !s.seccomp:
	case p.Sealed:
		plan.Launch.Ticket = newTicket()
		plan.Launch.Filter = assemble(sealedSyscalls(plan.Launch.Ticket))
	default:
		plan.Launch.Filter = assemble(programSyscalls(s.landlock, isolated, p.Proxy))
	}
	var rules *os.File
	if l != nil && s.landlock > 0 {
		rules, err = newRuleset(handledForPrograms(s.landlock), l.rules())
		if err != nil {
			return nil, fmt.Errorf("cannot prepare the Landlock rules: %w", err)
		}
		defer rules.Close()
		plan.Launch.Landlock = true
	}
	if !isolated {
		return withHostProxy(p, func(env []string) (*ProcessTree, error) {
			plan.Env = env
			return startSupervisor(&p, plan, rules)
		})
	}

	plan.Mounts, plan.Allow = l.mounts(), l.supervisorRules(handledForPrograms(s.landlock).Handled_access_fs)
	if p.Proxy || p.Watch {
		planNetwork(&p, plan)
	}
	held, err := holdWritableFiles(plan.Mounts, p.Trusted)
	if err == nil {
		f, err = startSupervisor(&p, plan, rules)
	}
	if err != nil {
		held.Release()
		return nil, err
	}
	f.after(held.Release)
	return f, nil
}

// after arranges for cleanUp to run once the processes are gone, and delays closing Done until it has.
func (f *ProcessTree) after(cleanUp func()) {
	gone, done := f.done, make(chan struct{})
	f.done = done
	go func() {
		<-gone
		cleanUp()
		close(done)
	}()
}

// viewGrace bounds the wait for a view to close its files. The kernel ends a view when the program's last
// process exits, unless a process from outside has entered the program's namespace.
const viewGrace = time.Second

// serveViews hands each view's FUSE device to the view's server as soon as the supervisor sends it. The
// supervisor cannot finish its setup before then, since it mounts other folders inside the views.
func (f *ProcessTree) serveViews(control *net.UnixConn, views []View, mounts []supervisor.Mount) error {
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
	// The limit on processes is set only in a user namespace, since elsewhere it would count all of the user's
	// processes.
	if isolated {
		list = append(list, launcher.Limit{Resource: unix.RLIMIT_NPROC, Max: 4096})
	}
	if memory > 0 {
		list = append(list, launcher.Limit{Resource: unix.RLIMIT_DATA, Max: dynamicData(memory)})
	}
	return list
}

// startSupervisor starts a supervisor, and waits until the program runs or a step has failed. rules is the
// Landlock ruleset, or nil.
func startSupervisor(p *Program, plan *supervisor.Plan, rules *os.File) (*ProcessTree, error) {
	control, theirs, err := controlPair()
	if err != nil {
		return nil, err
	}
	child, status, err := spawnSupervisor(p, plan.Isolated, theirs, rules)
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

	f := &ProcessTree{child: child, done: child.Done(), kill: func() { _ = control.CloseWrite() }}
	f.ask = func() { _, _ = control.Write([]byte{0}) } // Writing fails only if the program has ended.
	proc, pid, limit := "/proc", child.PID(), p.Memory
	if plan.Isolated {
		// The supervisor is the first process of the pid namespace, so killing it makes the kernel kill all the
		// others.
		f.kill = child.Kill
		proc, pid = "/proc/"+strconv.Itoa(pid)+"/root/proc", 1
	}
	f.measure = func() (time.Duration, int64, error) { return supervisor.Usage(proc, pid, limit) }

	err = gob.NewEncoder(control).Encode(plan)
	if err == nil {
		err = f.serveViews(control, p.Views, plan.Mounts)
	}
	if err == nil && plan.HasSockets() {
		err = f.receiveSockets(control, plan)
	}
	if err != nil {
		f.Kill()
	}
	failure, readErr := io.ReadAll(status)
	err = cmp.Or(err, readErr)
	if err == nil && len(failure) == 0 {
		return f, nil
	}
	f.Kill()
	<-f.Done()
	f.sockets.Close()
	if len(failure) == 0 {
		return nil, fmt.Errorf("cannot hear from the supervisor: %w", err)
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

// spawnSupervisor starts the supervisor's process, and returns it with the pipe on which it reports a failure.
func spawnSupervisor(p *Program, isolated bool, control, rules *os.File) (*Child, *os.File, error) {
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
		sys.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_DAC_READ_SEARCH}
	}
	child, err := startChild(self, []string{"frockhost-supervisor"}, &os.ProcAttr{
		Dir: "/",
		Env: []string{supervisor.Env},
		// The files are in the order of the descriptors in package supervisor. The supervisor's own streams are
		// the null device, so whatever another package's init prints is discarded.
		Files: []*os.File{null, null, null, control, report, cmp.Or(rules, null), cmp.Or(p.Stdin, null), cmp.Or(p.Stdout, null), cmp.Or(p.Stderr, null)},
		Sys:   sys,
	})
	if err != nil {
		_ = status.Close()
		if errno, _ := errors.AsType[syscall.Errno](err); isolated && namespaceHints[errno] != "" {
			return nil, nil, fmt.Errorf("cannot create namespaces: %s (%w)", namespaceHints[errno], errno)
		}
		return nil, nil, fmt.Errorf("cannot start the supervisor: %w", err)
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
	// A connection made from a unix socket is always a UnixConn.
	ours, _ = conn.(*net.UnixConn)
	return ours, theirs, nil
}

// errNoDescriptor means that the supervisor has sent a message without a descriptor, in place of one that it could
// not make.
var errNoDescriptor = errors.New("the supervisor sent no descriptor")

// receive returns the next descriptor that the supervisor sends.
func receive(control *net.UnixConn) (int, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	read, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return 0, err
	} else if read > 0 && n == 0 {
		return 0, errNoDescriptor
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
