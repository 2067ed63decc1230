package process

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/frockhost/frockhost/internal/text"
)

const (
	// maxLine is the length in bytes at which a line of output is cut for the log.
	maxLine = 2 << 10
	// maxPending is the length at which an unfinished line is split into several. Half of it is enough to hold
	// the longest secret.
	maxPending  = 128 << 10
	headLines   = 5
	tailLines   = 20
	linesPerSec = 100
	lineBurst   = 200

	// drainGrace bounds the wait for an ended plugin's output pipes to close. Only a child of an unconfined
	// plugin can keep them open.
	drainGrace = 500 * time.Millisecond
)

// handshakePattern matches go-plugin's handshake line, even after other output that lacked a newline. Its first
// group leaves out the certificate, because the host asks for none and go-plugin's client panics if it is given
// one.
var handshakePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d\|\d+\|\w+\|[^|]*\|\w+)(\|.*)?$`)
})

// errorPattern matches the line with which Node.js or Java begins the report of an error.
var errorPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(Exception in thread |[\w.]*(Error|Exception)( \[\w+\])?: )`)
})

// An output receives all that a plugin prints. It never blocks the plugin, and holds a bounded amount however
// much the plugin prints.
type output struct {
	logger  hclog.Logger
	mask    func(string) string
	limiter *rate.Limiter
	// complain limits the warnings about dropped lines, which would otherwise flood the log themselves.
	complain rate.Sometimes
	// handshakeSeen is closed when the plugin has printed its handshake.
	handshakeSeen chan struct{}

	// streams and readers are set up before the process starts, so they need no lock.
	streams []*lineWriter
	readers []*os.File
	reading sync.WaitGroup

	mu        sync.Mutex
	handshake string
	// first and last are the two ends of the output. between counts the other lines, and cause is the latest of those
	// that begins the report of an error.
	first, last []string
	between     int
	cause       string
	// headline is the first line of a crash report. It is kept apart because the stack trace pushes it out of
	// last.
	headline    string
	outOfMemory bool
	dropped     int
}

func newOutput(logger hclog.Logger) *output {
	return &output{
		logger: logger, mask: func(s string) string { return s },
		limiter: rate.NewLimiter(linesPerSec, lineBurst), complain: rate.Sometimes{Interval: 10 * time.Second},
		handshakeSeen: make(chan struct{}),
	}
}

// stream returns a writer for one source of output. filter, if not nil, edits each line first.
func (o *output) stream(filter func(string) string) *lineWriter {
	w := &lineWriter{mask: o.mask, emit: func(line string) {
		if filter != nil {
			line = filter(line)
		}
		o.add(o.mask(line))
	}}
	o.streams = append(o.streams, w)
	return w
}

// pipes returns the files that the plugin writes its standard output and error to. The caller closes them.
func (o *output) pipes() (stdout, stderr *os.File, err error) {
	stdout, err = o.pipe(o.stream(o.takeHandshake))
	if err != nil {
		return nil, nil, err
	}
	stderr, err = o.pipe(o.stream(nil))
	if err != nil {
		_ = stdout.Close()
		o.drain()
		return nil, nil, err
	}
	return stdout, stderr, nil
}

func (o *output) pipe(lines *lineWriter) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.readers = append(o.readers, r)
	o.reading.Go(func() {
		defer r.Close()
		// Wrapping the pipe hides its WriteTo method, so that the copy uses this small buffer. Any error just
		// means that the output has ended.
		_, _ = io.CopyBuffer(lines, struct{ io.Reader }{r}, make([]byte, 4<<10))
		lines.flush()
	})
	return w, nil
}

// drain waits until the output pipes of a process that has ended are read to the end and closed.
func (o *output) drain() {
	timer := time.AfterFunc(drainGrace, func() {
		for _, r := range o.readers {
			// Closing fails only if the goroutine that reads the pipe has already closed it.
			_ = r.Close()
		}
	})
	defer timer.Stop()
	o.reading.Wait()
}

// flush logs any unfinished last lines, and the number of lines that were dropped.
func (o *output) flush() {
	for _, w := range o.streams {
		w.flush()
	}
	o.reportDropped()
}

// takeHandshake records the first handshake that it finds in a line of output, and returns the line without it.
func (o *output) takeHandshake(line string) string {
	if !strings.Contains(line, "|") || o.sawHandshake() {
		return line
	}
	at := handshakePattern().FindStringSubmatchIndex(line)
	if at == nil {
		return line
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handshake = line[at[2]:at[3]]
	close(o.handshakeSeen)
	return line[:at[0]]
}

func (o *output) sawHandshake() bool { return o.handshakeLine() != "" }

func (o *output) handshakeLine() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.handshake
}

func (o *output) add(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	allowed := o.limiter.Allow()
	o.mu.Lock()
	if len(o.last) == tailLines {
		o.retire(o.last[0])
		o.last = slices.Delete(o.last, 0, 1)
	}
	o.last = append(o.last, line)
	crashed := hasAnyPrefix(line, "panic: ", "fatal error: ", "memory allocation of ", runtimeFault)
	if crashed {
		o.headline = line
		// These messages are what the Go and Rust runtimes print when an allocation fails.
		o.outOfMemory = strings.HasPrefix(line, runtimeFault) || !strings.HasPrefix(line, "panic: ") &&
			(strings.Contains(line, "out of memory") || strings.Contains(line, "cannot allocate memory") || strings.HasSuffix(line, "bytes failed"))
	}
	if !allowed {
		o.dropped++
	}
	behind := o.dropped > 0
	o.mu.Unlock()

	if allowed {
		if behind {
			o.complain.Do(o.reportDropped)
		}
		e := parseEntry(line)
		if crashed {
			e.level = hclog.Error
		}
		o.logger.Log(e.level, e.message, e.fields...)
	}
}

// retire deals with a line that is no longer among the last. The caller holds o.mu.
func (o *output) retire(line string) {
	if len(o.first) < headLines {
		o.first = append(o.first, line)
		return
	}
	o.between++
	if errorPattern().MatchString(line) {
		o.cause = line
	}
}

func (o *output) reportDropped() {
	o.mu.Lock()
	n := o.dropped
	o.dropped = 0
	o.mu.Unlock()
	if n > 0 {
		o.logger.Warn("the plugin prints too fast, so some output is not logged", "lines", n)
	}
}

// crash returns the first line of the crash report that the plugin's runtime printed, if any, and whether the
// cause was a lack of memory.
func (o *output) crash() (headline string, outOfMemory bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return printable(o.headline), o.outOfMemory
}

// tail returns the two ends of the output, and between them any line that begins the report of an error or a crash.
func (o *output) tail() []string {
	o.mu.Lock()
	lines, leftOut := slices.Clone(o.first), o.between
	for _, line := range []string{o.cause, o.headline} {
		if line != "" && !slices.Contains(lines, line) && !slices.Contains(o.last, line) {
			lines, leftOut = append(lines, line), leftOut-1
		}
	}
	if leftOut > 0 {
		lines = append(lines, fmt.Sprintf("[lines left out: %d]", leftOut))
	}
	lines = append(lines, o.last...)
	o.mu.Unlock()
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return lines
}

func printable(s string) string {
	return text.Line(text.Cut(strings.ReplaceAll(s, "\t", "    "), maxLine))
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

// An entry is one line of output, ready for the log.
type entry struct {
	level   hclog.Level
	message string
	fields  []any
}

// parseEntry turns a line of a plugin's output into a log entry. A line in hclog's JSON format keeps its level
// and fields, and any other line is logged at the info level.
func parseEntry(line string) entry {
	var object map[string]json.RawMessage
	if !strings.HasPrefix(line, "{") || json.Unmarshal([]byte(line), &object) != nil || object["@message"] == nil {
		return entry{level: hclog.Info, message: printable(line)}
	}
	field := func(key string) string {
		var s string
		if json.Unmarshal(object[key], &s) != nil {
			s = string(object[key])
		}
		return printable(s)
	}
	e := entry{level: hclog.LevelFromString(field("@level")), message: field("@message")}
	if e.level < hclog.Trace || e.level > hclog.Error {
		e.level = hclog.Info
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		// Keys that start with @, such as the time, are left for the host's logger to set.
		if !strings.HasPrefix(key, "@") {
			e.fields = append(e.fields, printable(key), field(key))
		}
	}
	return e
}

// A lineWriter splits what is written to it into lines.
type lineWriter struct {
	emit func(line string)
	mask func(string) string

	mu      sync.Mutex
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range bytes.Lines(data) {
		for part := range slices.Chunk(piece, maxPending/2) {
			w.pending = append(w.pending, part...)
			if len(w.pending) > maxPending {
				// An overlong line is masked before it is split, since a secret that is cut in two would not be
				// found.
				w.pending = []byte(w.mask(string(w.pending)))
			}
			for len(w.pending) > maxPending {
				// Half of the text is held back, so that a handshake at the line's end is never cut in two.
				w.emit(string(w.pending[:maxPending/2]))
				w.pending = slices.Delete(w.pending, 0, maxPending/2)
			}
		}
		if piece[len(piece)-1] == '\n' {
			w.flushLocked()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
}

func (w *lineWriter) flushLocked() {
	w.emit(string(bytes.TrimRight(w.pending, "\r\n")))
	w.pending = w.pending[:0]
}

// runtimeFault is what Go's runtime prints when the kernel refuses it memory for its own tables. A memory fault
// in a plugin's own code prints a panic instead.
const runtimeFault = "SIGSEGV: segmentation violation"
