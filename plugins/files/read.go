package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/frockhost/frockhost/plugins/internal/excerpt"
	"github.com/frockhost/frockhost/sdk"
)

const (
	defaultLines = 2000
	maxImage     = 5 << 20
	maxWhole     = 32 << 20 // of a file that must be held in memory
)

type readInput struct {
	Path   string `json:"path" jsonschema:"The file, relative to the workspace's root."`
	Offset int    `json:"offset,omitempty" jsonschema:"The line to start at. The first is 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"The most lines to give. The default is 2000."`
}

func readFile(ctx context.Context, in readInput) (*sdk.Result, error) {
	if in.Offset < 0 || in.Limit < 0 {
		return nil, errors.New("offset and limit cannot be negative")
	}
	name := clean(in.Path)
	f, err := sdk.Workspace(ctx).Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; use list_files", name)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an ordinary file", name)
	}
	r := bufio.NewReaderSize(f, maxOutput)
	head, err := r.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch kind := http.DetectContentType(head); {
	case isImage(kind, head):
		if info.Size() > maxImage {
			return nil, fmt.Errorf("%s is an image of %d bytes, over the limit of %d MiB", name, info.Size(), maxImage>>20)
		}
		data, err := io.ReadAll(r)
		return &sdk.Result{
			Content:     fmt.Sprintf("%s: %s, %d bytes", name, kind, len(data)),
			Attachments: []sdk.Attachment{{MediaType: kind, Data: data}},
		}, err
	case utf16Order(head) != nil && info.Size() <= maxWhole:
		data, err := io.ReadAll(r)
		if err != nil {
			return nil, err
		}
		r = bufio.NewReaderSize(bytes.NewReader(decode(data)), maxOutput)
	case isBinary(head):
		return nil, fmt.Errorf("%s is not text (%s, %d bytes)", name, kind, info.Size())
	}
	text, err := readLines(ctx, r, max(in.Offset, 1), cmp.Or(in.Limit, defaultLines))
	return &sdk.Result{Content: text}, err
}

// isImage accepts the formats that models take, and no text that happens to begin like one.
func isImage(kind string, head []byte) bool {
	return kind == "image/png" || kind == "image/jpeg" || kind == "image/webp" || kind == "image/gif" && isBinary(head)
}

// readLines returns up to limit lines from the first on. r's buffer holds maxOutput bytes.
func readLines(ctx context.Context, r *bufio.Reader, first, limit int) (string, error) {
	var (
		cutter      excerpt.Cutter
		before, out []byte // before is the end of what was skipped
	)
	// page returns out, of which next is the text that was read after it, and then a note.
	page := func(next []byte, note string) (string, error) {
		text := bytes.NewBuffer(slices.Concat(before, out, next))
		if _, err := text.ReadFrom(io.LimitReader(r, int64(cutter.Margin(ctx)))); err != nil {
			return "", err
		}
		shown, err := cutter.Cut(ctx, text.Bytes(), len(before), len(before)+len(out))
		return printable(shown) + note, err
	}
	for n := 1; ; {
		line, err := r.ReadSlice('\n')
		partial := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case err != nil && !partial && !errors.Is(err, io.EOF):
			return "", err
		case len(line) == 0 && first > 1 && len(out) == 0:
			return "", fmt.Errorf("offset %d is past the end: the file has %d lines", first, n-1)
		case len(line) == 0 && first == 1: // the whole file
			return printable(out), nil
		case len(line) == 0:
			return page(nil, "")
		case n < first && cutter.Margin(ctx) == 0:
		case n < first:
			before = append(before, line...)
			before = before[max(len(before)-cutter.Margin(ctx), 0):]
		case n == first && partial:
			out = line[:boundary(line, len(line)-1)]
			return page(line[len(out):], fmt.Sprintf("\n[Line %d is cut off. Any more lines start at offset %d.]", n, n+1))
		case n-first == limit || len(out)+len(line) > maxOutput:
			return page(line, fmt.Sprintf("[Lines %d to %d. Go on with offset %d.]", first, n-1, n))
		default:
			out = append(out, line...)
		}
		if !partial {
			n++
		}
	}
}
