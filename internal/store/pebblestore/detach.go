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

// A holder that is suspended, as by Ctrl-Z, stalls every other process, and SIGSTOP gives it no chance to
// hand over. Nor can another process safely take its files, since it goes on writing to them when it is
// continued. So with Options.Detach no command is the holder. The program starts itself again, in a Unix
// session that no terminal's signals reach, and that process does nothing but hold the store. The invariants
// are:
//
//   - Only the detached holder takes the store's lock, so a command that is suspended at any point, even
//     while it starts a holder, holds nothing.
//   - The holder runs while any DB is attached to it, and no longer. The kernel ends an attachment when the
//     client's process dies. A suspended client stays attached.
//   - The last client's Close returns once the database is closed and unlocked.
//   - If the holder dies, each client that is left without an answer starts another. One of the new
//     processes gets the lock, the others exit, and all clients attach to that one.
//
// The steps are:
//
//  1. A DB that finds no holder starts one. The two share a socket, which is the starter's attachment.
//  2. The new process takes the lock, opens the database, and writes one byte to that socket once it serves.
//  3. If the process cannot hold the store, it exits with holderFailed. The starter then opens the database
//     itself, and so gets the cause as an ordinary error.
const (
	holderArg    = "__frockhost_store"
	holderFailed = 1
	// crashLog is the file in the store's folder to which a detached holder writes its trace if it panics.
	crashLog = "crash.log"
	// lockWait is how long a new holder process waits for the store's lock while the lock's owner does not
	// answer. The process then exits, and the DB that started it tries again.
	lockWait = time.Second
)

var errYielded = errors.New("another process has the store")

// A holderProcess is a detached holder, as seen by the process that started it.
type holderProcess struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// watchHolder waits for cmd in the background, because the holder may outlast the DB that started it.
func watchHolder(cmd *exec.Cmd) *holderProcess {
	p := &holderProcess{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // awaitReady reads the exit status from cmd.ProcessState.
		close(p.exited)
	}()
	return p
}

// awaitReady returns nil once the holder process serves the store, or an error if the process exits first.
func (p *holderProcess) awaitReady(link net.Conn) error {
	_, err := link.Read(make([]byte, 1))
	if !errors.Is(err, io.EOF) {
		return err
	}
	<-p.exited
	if p.cmd.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("%w: %v", errNoHolderProcess, p.cmd.ProcessState)
	}
	return errYielded // The process found another holder or was killed. Either way the caller should try again.
}

// holdDetached is the main function of a detached holder of the store in dir.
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

	// If the starter has died, the next read ends at once, so a failed write needs no handling.
	_, _ = starter.Write([]byte{0})
	_, _ = io.Copy(io.Discard, starter)
	h.server.leave(starter)
	last := <-h.server.lastClient
	err = db.Close()
	_, _ = last.Write([]byte{0})
	return err
}

// awaitLock makes db the holder. It returns errYielded if another process serves the store, or keeps the
// store's lock for all of lockWait.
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

// keepCrashes sends the trace of a panic to the file at path, because a detached holder has no standard
// error. A large file is emptied first, so that a holder that keeps failing does not fill the disk.
func keepCrashes(path string) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
		flags |= os.O_TRUNC
	}
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return // The store must work even on a disk that is too full for a crash log.
	}
	_ = debug.SetCrashOutput(f, debug.CrashOptions{})
	_ = f.Close()
}
