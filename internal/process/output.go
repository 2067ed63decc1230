package process

import (
	"bytes"
	"encoding/json"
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
	maxLine     = 2 << 10   // a longer line is cut
	maxPending  = 128 << 10 // and one longer than this is taken as several; half of it holds the longest secret
	tailLines   = 20
	linesPerSec = 100
	lineBurst   = 200

	// drainGrace bounds the wait for the pipes to close. Only a child of an
	// unconfined plugin can keep them open.
	drainGrace = 500 * time.Millisecond
)

// handshakePattern matches go-plugin's line, also after a print that lacked a
// newline. The group leaves out the certificate: the host asks for none, and
// go-plugin's client panics if it is given one.
var handshakePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d\|\d+\|\w+\|[^|]*\|\w+)(\|.*)?$`)
})

// output takes all that a plugin prints. It never blocks the plugin and holds
// a bounded amount, however much that is.
type output struct {
	logger   hclog.Logger
	mask     func(string) string
	limiter  *rate.Limiter
	complain rate.Sometimes // of dropped lines, or the complaints would be a flood too
	shaken   chan struct{}  // closed when the handshake has been seen

	// Set up before the process starts.
	streams []*lineWriter
	readers []*os.File
	reading sync.WaitGroup

	mu          sync.Mutex
	handshake   string
	last        []string
	headline    string // the first line of a crash, which its stack pushes out of last
	outOfMemory bool
	dropped     int
}

func newOutput(logger hclog.Logger) *output {
	return &output{
		logger: logger, mask: func(s string) string { return s },
		limiter: rate.NewLimiter(linesPerSec, lineBurst), complain: rate.Sometimes{Interval: 10 * time.Second},
		shaken: make(chan struct{}),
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

// pipes returns the files that the plugin writes to. The caller closes them.
func (o *output) pipes() (stdout, stderr *os.File, err error) {
	if stdout, err = o.pipe(o.stream(o.takeHandshake)); err != nil {
		return nil, nil, err
	}
	if stderr, err = o.pipe(o.stream(nil)); err != nil {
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
		// The wrapper makes the copy use this small buffer. Any error is the end of the output.
		_, _ = io.CopyBuffer(lines, struct{ io.Reader }{r}, make([]byte, 4<<10))
		lines.flush()
	})
	return w, nil
}

// drain waits until the pipes of a process that has ended are read and closed.
func (o *output) drain() {
	timer := time.AfterFunc(drainGrace, func() {
		for _, r := range o.readers {
			_ = r.Close() // its reader may have closed it
		}
	})
	defer timer.Stop()
	o.reading.Wait()
}

// flush logs what is still held back.
func (o *output) flush() {
	for _, w := range o.streams {
		w.flush()
	}
	o.reportDropped()
}

// takeHandshake keeps the first handshake, and returns the rest of the line.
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
	close(o.shaken)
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
		o.last = slices.Delete(o.last, 0, 1)
	}
	o.last = append(o.last, line)
	crashed := hasAnyPrefix(line, "panic: ", "fatal error: ", "memory allocation of ", runtimeFault)
	if crashed {
		o.headline = line
		// The last words of the Go and Rust runtimes when an allocation fails.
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

func (o *output) reportDropped() {
	o.mu.Lock()
	n := o.dropped
	o.dropped = 0
	o.mu.Unlock()
	if n > 0 {
		o.logger.Warn("the plugin prints too fast, so some output is not logged", "lines", n)
	}
}

// crash returns the line with which the plugin's runtime gave up, if any.
func (o *output) crash() (headline string, outOfMemory bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return printable(o.headline), o.outOfMemory
}

func (o *output) tail() []string {
	o.mu.Lock()
	lines := slices.Clone(o.last)
	if o.headline != "" && !slices.Contains(lines, o.headline) {
		lines = slices.Insert(lines, 0, o.headline)
	}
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

// parseEntry keeps the level and fields of a line in hclog's JSON format. Any
// other line is information.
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
		if !strings.HasPrefix(key, "@") { // the host's logger sets those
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
				w.pending = []byte(w.mask(string(w.pending))) // a secret that is cut in two would not be found
			}
			for len(w.pending) > maxPending {
				// Half stays, so that a handshake at the line's end is never cut in two.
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

// runtimeFault is how Go's runtime dies when the kernel refuses it memory for its own tables. A fault in
// a plugin's own code is a panic instead.
const runtimeFault = "SIGSEGV: segmentation violation"
