package pebblestore

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/frockhost/frockhost/internal/statedir"
)

// A holder that is suspended, as by Ctrl-Z, stalls every other process, and
// SIGSTOP gives it no chance to hand over. Nor can its files be safely taken
// from it, since it goes on writing to them when it is continued. So with
// Options.Detach no command is the holder. The program starts itself again, in
// a session of its own that no terminal's signals reach, and that process does
// nothing but hold the store.
//
//   - Only the detached holder takes the store's lock, so a command that is
//     suspended at any point, even while it starts one, holds nothing.
//   - The holder lives while any DB is attached to it, and no longer. The kernel
//     ends an attachment when its process dies. A suspended client stays attached.
//   - The last client's Close returns once the database is closed and unlocked.
//   - The holder's death is like any holder's. Each client that is left without
//     an answer starts another, one gets the lock, and the rest join that one.
//
// The starter and the new process share a socket, which is the starter's
// attachment. The process writes one byte to it once it serves. If it cannot
// hold the store it exits with holderFailed, and the starter opens the database
// itself, which yields the cause as an error of the starter's own.
const (
	holderArg    = "__frockhost_store"
	holderFailed = 1
	// crashLog, in the store's folder, gets the traces of holders that panic.
	crashLog = "crash.log"
	// lockWait is how long a new process waits for a lock whose owner does not
	// serve, before it leaves the next try to its starter.
	lockWait = time.Second
)

var errYielded = errors.New("another process has the store")

// A holderProcess is a detached holder, as its starter sees it.
type holderProcess struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// watchHolder reaps cmd, which may outlast the DB that started it.
func watchHolder(cmd *exec.Cmd) *holderProcess {
	p := &holderProcess{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // awaitReady reads the status
		close(p.exited)
	}()
	return p
}

// awaitReady returns nil once the process serves the store.
func (p *holderProcess) awaitReady(link net.Conn) error {
	_, err := link.Read(make([]byte, 1))
	if !errors.Is(err, io.EOF) {
		return err
	}
	<-p.exited
	if p.cmd.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("%w: %v", errNoHolderProcess, p.cmd.ProcessState)
	}
	return errYielded // or it was killed, which is as much worth another try
}

// holdDetached is the whole life of a detached holder of the store in dir.
func holdDetached(dir string, starter net.Conn) error {
	db := newDB(dir, Options{})
	h, err := db.awaitLock()
	if errors.Is(err, errYielded) {
		return nil
	} else if err != nil {
		return err
	}
	if h.server == nil {
		return errors.Join(errors.New("the folder cannot hold a socket"), db.Close())
	}
	keepCrashes(filepath.Join(dir, crashLog))

	_, _ = starter.Write([]byte{0}) // a starter that has died also ends the copy
	_, _ = io.Copy(io.Discard, starter)
	h.server.leave(starter)
	last := <-h.server.deserted
	err = db.Close()
	_, _ = last.Write([]byte{0})
	return err
}

// awaitLock makes db the holder. It returns errYielded once another serves, or
// has had the lock for lockWait.
func (db *DB) awaitLock() (*holder, error) {
	for limit := time.Now().Add(lockWait); time.Now().Before(limit); time.Sleep(2 * time.Millisecond) {
		h, err := db.takeOver()
		if _, held := errors.AsType[*statedir.HeldError](err); !held {
			return h, err
		}
		conn, err := dial(db.life, db.dir)
		if err == nil {
			_ = conn.Close()
			break
		}
	}
	return nil, errYielded
}

// keepCrashes makes up for the standard error that a detached holder lacks. The
// file starts afresh when it is large, so a holder that keeps failing fills no disk.
func keepCrashes(path string) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
		flags |= os.O_TRUNC
	}
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return // the store must work on a full disk
	}
	_ = debug.SetCrashOutput(f, debug.CrashOptions{})
	_ = f.Close()
}
