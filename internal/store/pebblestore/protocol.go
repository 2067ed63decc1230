package pebblestore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/frockhost/frockhost/internal/store"
)

// On a new connection the holder sends greeting and then one byte, its protocol version. Every version must
// begin that way, so that different releases can recognize each other. Then requests and responses alternate,
// each in a frame: a big-endian uint32 length and that many bytes. Within a frame, numbers are uvarints, and
// a string or a list is preceded by its length.
const (
	greeting        = "frockhost store "
	protocolVersion = 2
	frameHeader     = 4
	maxFrame        = store.MaxBatch + 1<<10
)

var (
	errProtocol  = errors.New("speaks another version of the store's protocol")
	errMalformed = errors.New("malformed frame")
	// errExpired is the holder's answer to a request that it did not run because the request's deadline had
	// passed. A sender that was suspended in the meantime sends the request again.
	errExpired = errors.New("the request came too late")
)

type kind uint8

const (
	kindGet kind = iota + 1
	kindScan
	kindApply
	// kindAttach asks a detached holder to keep running for as long as the connection is open.
	kindAttach
)

type request struct {
	kind kind
	// deadline is when the sender stops waiting. An absolute time works because both processes are on one
	// machine.
	deadline time.Time

	key   string      // key is set for kindGet.
	span  store.Range // span is set for kindScan.
	batch store.Batch // batch, id and resent are set for kindApply.
	id    batchID
	// resent says that an earlier attempt may have delivered this batch to a holder.
	resent bool
}

func (r *request) validate() error {
	switch r.kind {
	case kindGet:
		return store.CheckKey(r.key)
	case kindScan:
		if r.span.Limit < 1 || r.span.Limit > store.MaxPageEntries {
			return fmt.Errorf("a page cannot hold %d entries", r.span.Limit)
		}
		return errors.Join(store.CheckKey(r.span.Prefix), store.CheckKey(r.span.After))
	case kindApply:
		return r.batch.Validate()
	case kindAttach:
		return nil
	}
	return fmt.Errorf("unknown kind of request %d", r.kind)
}

type response struct {
	entries []store.Entry
	err     error
}

// sentinels are the errors that errors.Is still matches after they have crossed the socket. A response names
// one by its index here. Those from ErrDamaged on are the ones that TroubleOf looks for.
var sentinels = []error{
	nil, store.ErrConflict, store.ErrQuota, errExpired,
	store.ErrDamaged, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, fs.ErrPermission,
}

// A remoteError is an error that arose in the holder and came back over the socket.
type remoteError struct {
	message  string
	sentinel error
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return e.sentinel }

func (r *request) frame() []byte {
	b := make([]byte, frameHeader, 128+r.batch.Size())
	b = binary.AppendUvarint(b, uint64(r.kind))
	b = binary.AppendUvarint(b, uint64(max(r.deadline.UnixMicro(), 0)))
	switch r.kind {
	case kindGet:
		b = appendText(b, r.key)
	case kindScan:
		b = appendText(appendText(b, r.span.Prefix), r.span.After)
		b = appendFlag(appendCount(b, r.span.Limit), r.span.Reverse)
	case kindApply:
		b = appendFlag(appendFlag(appendText(b, r.id), r.resent), r.batch.Sync)
		b = appendCount(b, len(r.batch.Conditions))
		for _, c := range r.batch.Conditions {
			b = appendText(appendText(appendFlag(b, c.Absent), c.Key), c.Value)
		}
		b = appendCount(b, len(r.batch.Writes))
		for _, w := range r.batch.Writes {
			b = appendText(appendText(append(b, byte(w.Op)), w.Key), w.Value)
		}
		b = appendCount(appendText(appendText(b, r.batch.Quota.Prefix), r.batch.Quota.Ledger), r.batch.Quota.Limit)
	}
	return seal(b)
}

// parseRequest decodes and validates a request. The request's values share memory with body.
func parseRequest(body []byte) (*request, error) {
	d := decoder{rest: body}
	r := &request{kind: kind(d.number(math.MaxUint8))}
	r.deadline = time.UnixMicro(d.number(1 << 62))
	switch r.kind {
	case kindGet:
		r.key = d.text()
	case kindScan:
		r.span = store.Range{Prefix: d.text(), After: d.text(), Limit: int(d.number(store.MaxPageEntries)), Reverse: d.flag()}
	case kindApply:
		r.id, r.resent, r.batch.Sync = batchID(d.text()), d.flag(), d.flag()
		for n := d.count(); n > 0 && !d.failed; n-- {
			r.batch.Conditions = append(r.batch.Conditions, store.Condition{Absent: d.flag(), Key: d.text(), Value: d.bytes()})
		}
		for n := d.count(); n > 0 && !d.failed; n-- {
			r.batch.Writes = append(r.batch.Writes, store.Write{Op: store.Op(d.number(int64(store.OpDeletePrefix))), Key: d.text(), Value: d.bytes()})
		}
		r.batch.Quota = store.Quota{Prefix: d.text(), Ledger: d.text(), Limit: int(d.number(math.MaxInt))}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	return r, r.validate()
}

func (r response) frame() []byte {
	b := appendFlag(make([]byte, frameHeader, 128), r.err != nil)
	if r.err != nil {
		which := slices.IndexFunc(sentinels, func(s error) bool { return errors.Is(r.err, s) })
		return seal(appendCount(appendText(b, r.err.Error()), max(which, 0)))
	}
	b = appendCount(b, len(r.entries))
	for _, e := range r.entries {
		b = appendText(appendText(b, e.Key), e.Value)
	}
	return seal(b)
}

// parseResponse decodes a response. The values of the response's entries share memory with body.
func parseResponse(body []byte) (r response, err error) {
	d := decoder{rest: body}
	if d.flag() {
		r.err = &remoteError{message: d.text(), sentinel: sentinels[d.number(int64(len(sentinels)-1))]}
		return r, d.finish()
	}
	for n := d.number(store.MaxPageEntries); n > 0 && !d.failed; n-- {
		r.entries = append(r.entries, store.Entry{Key: d.text(), Value: d.bytes()})
	}
	return r, d.finish()
}

func seal(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeader))
	return frame
}

// readFrame returns the body of the next frame, in a new slice.
func readFrame(r io.Reader) ([]byte, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	n := binary.BigEndian.Uint32(header[:])
	if n > maxFrame {
		return nil, errMalformed
	}
	body := make([]byte, n)
	_, err := io.ReadFull(r, body)
	return body, err
}

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendText[T ~string | ~[]byte](b []byte, text T) []byte {
	return append(appendCount(b, len(text)), text...)
}

func appendFlag(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// A decoder reads the fields of a frame in order. After a malformed field it returns zero values, and finish
// reports the error.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number(limit int64) int64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 || v > uint64(limit) {
		*d = decoder{failed: true}
		return 0
	}
	d.rest = d.rest[n:]
	return int64(v)
}

func (d *decoder) count() int   { return int(d.number(maxFrame)) }
func (d *decoder) flag() bool   { return d.number(1) == 1 }
func (d *decoder) text() string { return string(d.bytes()) }

func (d *decoder) bytes() []byte {
	n := d.count()
	if n > len(d.rest) {
		*d = decoder{failed: true}
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) finish() error {
	if d.failed || len(d.rest) > 0 {
		return errMalformed
	}
	return nil
}
