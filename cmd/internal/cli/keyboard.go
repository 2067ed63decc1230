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

// A Keyboard is a terminal's input. It has one reader at a time.
type Keyboard struct {
	in, out *os.File
	typed   chan chunk
	closed  chan struct{}
	editor  *term.Terminal
	edited  *pasteFilter // what the editor reads
}

type chunk struct {
	data []byte
	err  error
}

// OpenKeyboard reads in until [Keyboard.Close], and edits lines on out after prompt.
func OpenKeyboard(in, out *os.File, prompt string) *Keyboard {
	k := &Keyboard{in: in, out: out, typed: make(chan chunk), closed: make(chan struct{}), edited: &pasteFilter{}}
	k.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{k.edited, out}, prompt)
	go k.read()
	return k
}

// read outlasts an error, since Ctrl-D is an end of file that more input follows.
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

// Close ends the reading, once the read in hand returns.
func (k *Keyboard) Close() { close(k.closed) }

// Until returns a reader of what is typed, which takes nothing after ctx ends.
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

// ReadLine lets the person edit a line, with the earlier ones as history. Pasted line breaks are part of
// it. The error is [io.EOF] for Ctrl-C, and for Ctrl-D on an empty line.
func (k *Keyboard) ReadLine(ctx context.Context) (_ string, err error) {
	before, err := term.MakeRaw(int(k.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(int(k.in.Fd()), before)) }()
	if width, height, err := term.GetSize(int(k.out.Fd())); err == nil && width > 0 {
		_ = k.editor.SetSize(width, height) // ReadLine meets the same write error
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

// maxLine is where the editor stops taking typed characters.
const maxLine = 4096

// ErrLineTooLong is the error of a line that the editor has cut short.
var ErrLineTooLong = errors.New("the line is over 4,096 characters, and was not sent; pipe it to `frockhost run -`")

// lineBreak stands for a pasted line break, which the editor would take for Enter.
const lineBreak = "␤"

var pasteStart, pasteEnd = []byte("\x1b[200~"), []byte("\x1b[201~")

// A pasteFilter puts lineBreak for each line break between a terminal's paste brackets.
type pasteFilter struct {
	in      io.Reader
	out     bytes.Buffer
	recent  [6]byte // as long as a bracket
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

// DiscardTyped drops what has been typed and not yet read from r, a terminal or a [Keyboard]'s reader, so
// that it cannot answer a question that the person has yet to see.
func DiscardTyped(r io.Reader) {
	switch r := r.(type) {
	case *os.File:
		flush(r)
	case *keyReader:
		flush(r.in)
		r.chunk = chunk{}
		select {
		case <-r.typed: // the one read that was waiting to be handed over
		default:
		}
	}
}
