package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// A Keyboard shares a terminal's input between a chat's line editor and the approval questions in between. It
// has one reader at a time.
//
// A read of a terminal cannot be cancelled, and an abandoned read would take the keys meant for the next one. So
// one goroutine does all the reading, and hands what it gets to whoever is waiting.
type Keyboard struct {
	in, out *os.File
	typed   chan chunk
	closed  chan struct{}
	editor  *term.Terminal
	edited  *pasteFilter // edited is the reader from which the line editor takes keys.
}

type chunk struct {
	data []byte
	err  error
}

// OpenKeyboard starts reading the terminal in, until [Keyboard.Close]. [Keyboard.ReadLine] shows prompt and the
// edited line on out.
func OpenKeyboard(in, out *os.File, prompt string) *Keyboard {
	k := &Keyboard{in: in, out: out, typed: make(chan chunk), closed: make(chan struct{}), edited: &pasteFilter{}}
	k.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{k.edited, out}, prompt)
	go k.read()
	return k
}

// read hands everything that is typed to k.typed. It goes on after an error, since Ctrl-D gives an end of file
// that more input can follow.
func (k *Keyboard) read() {
	for {
		data := make([]byte, 4096)
		n, err := k.in.Read(data)
		select {
		case k.typed <- chunk{data[:n], err}:
		case <-k.closed:
			return
		}
	}
}

// Close stops the reading goroutine, once its current read returns.
func (k *Keyboard) Close() { close(k.closed) }

// Until returns a reader of what is typed. After ctx ends, that reader takes no more keys.
func (k *Keyboard) Until(ctx context.Context) io.Reader {
	return &keyReader{ctx: ctx, in: k.in, typed: k.typed}
}

type keyReader struct {
	ctx   context.Context
	in    *os.File
	typed <-chan chunk
	chunk
}

func (r *keyReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if len(r.data) == 0 {
		select {
		case r.chunk = <-r.typed:
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, r.err
}

// ReadLine lets the person edit a line, with the earlier lines as history. A pasted line break does not end the
// line. The error is [io.EOF] for Ctrl-C, and for Ctrl-D on an empty line.
func (k *Keyboard) ReadLine(ctx context.Context) (_ string, err error) {
	before, err := term.MakeRaw(int(k.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(int(k.in.Fd()), before)) }()
	if width, height, err := term.GetSize(int(k.out.Fd())); err == nil && width > 0 {
		_ = k.editor.SetSize(width, height) // If SetSize cannot write, the editor's ReadLine below reports the same error.
	}
	k.editor.SetBracketedPasteMode(true)
	defer k.editor.SetBracketedPasteMode(false)

	k.edited.in = k.Until(ctx)
	line, err := k.editor.ReadLine()
	if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
		io.WriteString(k.out, "\r\n")
		return "", err
	}
	if utf8.RuneCountInString(line) == maxLine && err == nil {
		return "", ErrLineTooLong
	}
	return strings.ReplaceAll(line, lineBreak, "\n"), nil
}

// maxLine is the length at which the line editor silently stops taking typed characters.
const maxLine = 4096

// ErrLineTooLong is the error of a line that the editor has cut short.
var ErrLineTooLong = errors.New("the line is over 4,096 characters, and was not sent; pipe it to `frockhost run -`")

// lineBreak stands for a pasted line break, which the editor would take for Enter.
const lineBreak = "␤"

var pasteStart, pasteEnd = []byte("\x1b[200~"), []byte("\x1b[201~")

// A pasteFilter replaces each pasted line break with lineBreak. A terminal sends pasteStart and pasteEnd around
// pasted text.
type pasteFilter struct {
	in      io.Reader
	out     bytes.Buffer
	recent  [6]byte // recent holds the last bytes read, as many as pasteStart has.
	pasting bool
}

func (f *pasteFilter) Read(p []byte) (int, error) {
	for f.out.Len() == 0 {
		var buf [4096]byte
		n, err := f.in.Read(buf[:])
		if n == 0 && err != nil {
			return 0, err
		}
		for _, c := range buf[:n] {
			f.add(c)
		}
	}
	return f.out.Read(p)
}

func (f *pasteFilter) add(c byte) {
	last := len(f.recent) - 1
	switch {
	case f.pasting && c == '\n' && f.recent[last] == '\r':
	case f.pasting && (c == '\n' || c == '\r'):
		f.out.WriteString(lineBreak)
	default:
		f.out.WriteByte(c)
	}
	copy(f.recent[:], f.recent[1:])
	f.recent[last] = c
	f.pasting = bytes.Equal(f.recent[:], pasteStart) || f.pasting && !bytes.Equal(f.recent[:], pasteEnd)
}

// DiscardTyped drops what has been typed but not yet read from r, so that it cannot answer a question that the
// person has yet to see. r is a terminal, or a reader from [Keyboard.Until].
func DiscardTyped(r io.Reader) {
	switch r := r.(type) {
	case *os.File:
		flush(r)
	case *keyReader:
		flush(r.in)
		r.chunk = chunk{}
		select {
		case <-r.typed: // This drops the chunk that the reading goroutine was waiting to hand over.
		default:
		}
	}
}
