package pebblestore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

func TestLongStatePath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege on Windows")
	}
	dir := filepath.Join(t.TempDir(), strings.Repeat("mes données ", 16))
	t.Setenv("TMPDIR", dir)
	holder, client := pair(t, dir, Options{})
	must(t, client.Apply(t.Context(), put("k", "v")))
	wantKeys(t, holder, "k")
	if info, err := os.Stat(holder.dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the socket's folder: %v, %v, want mode 0700", info, err)
	}

	// Systems without /proc reach the socket through linkedAddress, so that is tested directly.
	address, release, err := linkedAddress(holder.dir)
	must(t, err)
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", address)
	release()
	must(t, err)
	must(t, conn.Close())
	wantKeys(t, client, "k")
}

// fakeHolder takes the lock of db's store, listens on the store's socket, and runs talk on each connection.
func fakeHolder(t *testing.T, db *DB, talk func(net.Conn)) (stop func()) {
	t.Helper()
	unlock, err := statedir.Lock(db.dir, lockName)
	must(t, err)
	l, err := listen(db.dir)
	must(t, err)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			talk(conn)
			_ = conn.Close()
		}
	}()
	stop = func() { _ = l.Close(); unlock() }
	t.Cleanup(stop)
	return stop
}

func TestOtherProtocolIsRefused(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	stop := fakeHolder(t, db, func(c net.Conn) { _, _ = io.WriteString(c, greeting+"\x01") })
	wantError(t, db.Apply(t.Context(), put("k", "v")), fmt.Sprint("process ", os.Getpid()), "(1, not 2)")
	stop()
	must(t, db.Apply(t.Context(), put("k", "v")))
}

func TestHolderEndsBetweenCommitAndAnswer(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	committed := make(chan error, 1)
	stop := fakeHolder(t, db, func(c net.Conn) {
		_, _ = c.Write(append([]byte(greeting), protocolVersion))
		body, err := readFrame(c)
		if err != nil || len(committed) > 0 {
			return
		}
		req, err := parseRequest(body)
		if err != nil {
			return
		}
		e, err := openEngine(db.dataDir(), db.opts)
		if err == nil {
			err = errors.Join((&server{engine: e}).answer(t.Context(), req).err, e.close())
		}
		committed <- err
		committed <- nil // This value stays in the channel, which makes the fake holder ignore later attempts.
	})
	result := make(chan error)
	go func() { result <- db.Apply(t.Context(), claim("k")) }()
	must(t, <-committed)
	stop()
	must(t, <-result) // If the batch were applied twice, its condition would fail the second time.
	if err := db.Apply(t.Context(), claim("k")); !errors.Is(err, store.ErrConflict) {
		t.Errorf("a new claim = %v, want a conflict", err)
	}
}

func TestOldIDsArePruned(t *testing.T) {
	holder, _ := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
	e := holder.holder.Load().engine
	send := func(id batchID, key string, resent bool) error {
		return e.apply(t.Context(), &request{kind: kindApply, id: id, resent: resent, batch: claim(key)})
	}
	old, recent := newBatchID(time.Now().Add(-2*idLifetime)), newBatchID(time.Now())
	e.pruned = time.Now()
	must(t, send(old, "old", false))
	must(t, send(old, "old", true))

	e.pruned = time.Now().Add(-pruneInterval)
	must(t, send(recent, "recent", false))
	must(t, send(recent, "recent", true))
	if err := send(old, "old", true); !errors.Is(err, errForgotten) {
		t.Errorf("resending a pruned id = %v", err)
	}
	// A new batch with an old id, as after the clock has stepped back, is still accepted.
	must(t, send(newBatchID(time.Now().Add(-2*idLifetime)), "new", false))
}

func TestExpiredRequestIsDropped(t *testing.T) {
	holder, client := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
	late := &request{kind: kindApply, batch: put("late", "v"), deadline: time.Now().Add(-time.Second)}
	_, err := client.client.roundTrip(t.Context(), late)
	if !errors.Is(err, errExpired) || late.resent {
		t.Errorf("roundTrip = %v, and resent = %v; want it expired with no trace", err, late.resent)
	}
	_, err = client.client.roundTrip(t.Context(), &request{kind: kindApply, batch: put("timely", "v"), deadline: time.Now().Add(time.Hour)})
	must(t, err)
	wantKeys(t, holder, "timely")
}

func TestBrokenClientsDelayNobody(t *testing.T) {
	holder, client := pair(t, t.TempDir(), Options{FS: vfs.NewMem()})
	for _, junk := range []string{"", "\x00\x00", "\x00\x00\x00\x09cut", "\xff\xff\xff\xff", "\x00\x00\x00\x01\x07"} {
		conn, err := dial(t.Context(), holder.dir)
		must(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, junk)
		must(t, err)
	}
	must(t, client.Apply(t.Context(), put("k", "v")))
	must(t, holder.Close())
	wantKeys(t, client, "k")
}

func FuzzFrames(f *testing.F) {
	f.Add((&request{kind: kindGet, key: "k"}).frame())
	f.Add((&request{kind: kindScan, span: store.Range{Prefix: "p", After: "pa", Limit: 3, Reverse: true}}).frame())
	f.Add((&request{kind: kindApply, id: "id", batch: claim("k")}).frame())
	f.Add((&request{kind: kindApply, batch: store.Batch{Writes: []store.Write{store.Set("p/k", nil)}, Quota: store.Quota{Prefix: "p/", Ledger: "sum", Limit: 99}}}).frame())
	f.Add((&request{kind: kindAttach}).frame())
	f.Add(response{err: store.ErrQuota}.frame())
	f.Add(response{entries: []store.Entry{{Key: "k", Value: []byte("v")}}}.frame())
	f.Add(response{err: store.ErrConflict}.frame())
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < frameHeader {
			return
		}
		body, err := readFrame(bytes.NewReader(seal(bytes.Clone(frame))))
		must(t, err)
		if req, err := parseRequest(body); err == nil {
			if again, err := parseRequest(req.frame()[frameHeader:]); err != nil || !reflect.DeepEqual(req, again) {
				t.Errorf("%+v came back as %+v, %v", req, again, err)
			}
		}
		if resp, err := parseResponse(body); err == nil {
			if again, err := parseResponse(resp.frame()[frameHeader:]); err != nil || !reflect.DeepEqual(resp, again) {
				t.Errorf("%+v came back as %+v, %v", resp, again, err)
			}
		}
	})
}
