package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
)

const (
	defaultLines = 2000
	maxImage     = 5 << 20
	// maxData limits the text that a calling script or plugin gets, which must fit in one protocol message.
	maxData = 15 << 20
)

type readInput struct {
	Path     string `json:"path" jsonschema:"The file, relative to the workspace's root."`
	Offset   int    `json:"offset,omitempty" jsonschema:"The line to start at. The first is 1."`
	Column   int    `json:"column,omitempty" jsonschema:"The character of that line to start at. The first is 1."`
	Limit    int    `json:"limit,omitempty" jsonschema:"The most lines to give. The default is 2000, and in a script all of them."`
	Encoding string `json:"encoding,omitempty" jsonschema:"For a file that is not UTF-8 and has no BOM, such as windows-1252 or shift_jis."`
}

func readFile(ctx context.Context, in readInput) (*sdk.Result, error) {
	if in.Offset < 0 || in.Column < 0 || in.Limit < 0 {
		return nil, errors.New("offset, column and limit cannot be negative")
	}
	f, err := openFile(sdk.Workspace(ctx), clean(in.Path), in.Encoding)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	start := point{max(in.Offset, 1), max(in.Column, 1)}
	var text string
	switch kind := http.DetectContentType(f.head); {
	case isImage(kind, f.head):
		return f.image(kind)
	case isBinary(f.encoding.Decode(f.head)):
		return nil, fmt.Errorf("%s is not text (%s, %d bytes); %s", f.name, kind, f.info.Size(), ifUTF16)
	case sdk.OriginOf(ctx).Nested:
		text, err = f.data(ctx, start, cmp.Or(in.Limit, math.MaxInt))
	default:
		text, err = f.page(ctx, start, cmp.Or(in.Limit, defaultLines))
	}
	return &sdk.Result{Content: text}, err
}

// isImage reports whether a file is an image in a format that models accept. Text that begins like a GIF is not one.
func isImage(kind string, head []byte) bool {
	return kind == "image/png" || kind == "image/jpeg" || kind == "image/webp" || kind == "image/gif" && isBinary(head)
}

func (f *file) image(kind string) (*sdk.Result, error) {
	if f.info.Size() > maxImage {
		return nil, fmt.Errorf("%s is an image of %d bytes, over the limit of %d MiB", f.name, f.info.Size(), maxImage>>20)
	}
	data, err := f.bytes(maxImage)
	return &sdk.Result{
		Content:     fmt.Sprintf("%s: %s, %d bytes", f.name, kind, len(data)),
		Attachments: []sdk.Attachment{{MediaType: kind, Data: data}},
	}, err
}

// data returns exactly the lines that a calling script or plugin has asked for, or an error. Such a caller would
// take an added note or a U+FFFD for the file's text, and might save it.
func (f *file) data(ctx context.Context, start point, limit int) (string, error) {
	s, err := f.span(ctx, start, limit, maxData)
	switch {
	case err != nil:
		return "", err
	case s.short:
		return "", fmt.Errorf("%s: the text is over the limit of %d MiB; read fewer lines at a time, with offset and limit", f.name, maxData>>20)
	case f.misread(s.text):
		return "", fmt.Errorf("%s is not %s; %s", f.name, f.encoding, encodingRemedy(f.encoding))
	}
	return string(s.text), nil
}

// page returns as many of the requested lines as suit a model's context, with notes on what is left out.
func (f *file) page(ctx context.Context, start point, limit int) (string, error) {
	s, err := f.span(ctx, start, limit, maxOutput)
	if err != nil {
		return "", err
	}
	var notes []string
	if f.misread(s.text) {
		notes = append(notes, fmt.Sprintf("[This file is not %s, and \uFFFD stands for what could not be read; %s.]", f.encoding, encodingRemedy(f.encoding)))
	}
	switch {
	case s.next == point{}:
	case s.next.column > 1:
		notes = append(notes, fmt.Sprintf("[Line %d is cut off. Go on with offset %[1]d and column %d.]", s.next.line, s.next.column))
	default:
		notes = append(notes, fmt.Sprintf("[Lines %d to %d. Go on with offset %d.]", start.line, s.next.line-1, s.next.line))
	}
	text := printable(s.text)
	if len(notes) > 0 && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + strings.Join(notes, "\n"), nil
}

// span returns up to limit lines from start on, in at most size bytes.
func (f *file) span(ctx context.Context, start point, limit, size int) (span, error) {
	text := bufio.NewReaderSize(f.encoding.NewReader(io.NewSectionReader(f, 0, f.info.Size())), lineEndWindow)
	head, err := text.Peek(lineEndWindow)
	if err != nil && !errors.Is(err, io.EOF) {
		return span{}, err
	}
	c := &cursor{r: text, lineEnd: lineEnd(head)}
	if err := c.skipTo(ctx, start); err != nil {
		return span{}, err
	}
	return c.take(ctx, start, limit, size)
}

// misread reports whether text, a part of the file, stands for bytes that are not valid in the file's encoding.
func (f *file) misread(text []byte) bool {
	if !f.encoding.Doubtful(text) {
		return false
	}
	if f.encoding == (charset.Encoding{}) || f.info.Size() > maxWhole {
		return true
	}
	data, err := f.bytes(maxWhole)
	if err == nil {
		_, err = f.encoding.DecodeExactly(data)
	}
	return err != nil
}
