package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
)

type writeInput struct {
	Path     string `json:"path" jsonschema:"The file, relative to the workspace's root."`
	Content  string `json:"content" jsonschema:"All that the file is to hold."`
	Encoding string `json:"encoding,omitempty" jsonschema:"The encoding to write, such as windows-1252. A file with a BOM keeps its own. The default is UTF-8."`
}

func writeFile(ctx context.Context, in writeInput) (string, error) {
	return retryConflicts(func() (string, error) { return in.apply(sdk.Workspace(ctx), clean(in.Path)) })
}

// retryConflicts repeats a change whose file was modified after it was read, which happens when a model sends
// several edits at once.
func retryConflicts(change func() (string, error)) (string, error) {
	const tries = 32
	for try := 1; ; try++ {
		report, err := change()
		if !errors.Is(err, sdk.ErrConflict) || try == tries {
			return report, err
		}
	}
}

// A form is the encoding and the line endings in which write_file stores its content.
type form struct {
	encoding  charset.Encoding
	lineBreak string // lineBreak replaces each LF in the content, unless it is empty.
	dropMark  bool   // dropMark removes a byte order mark from the content, because the encoding adds one.
	mixes     bool   // mixes says that the content has both LF and CRLF, and the old file did not.
}

func (in writeInput) apply(w *sdk.WorkspaceFS, name string) (string, error) {
	p, err := in.prepare(w, name)
	if err != nil {
		return "", err
	}
	if err := w.WriteFile(name, p.data); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %s to %s%s.%s", count(len(p.data), "byte"), name, p.form, p.linksNote), nil
}

// A preparedWrite holds the bytes that write_file is about to store.
type preparedWrite struct {
	data      []byte
	form      form
	linksNote string
}

func (in writeInput) prepare(w *sdk.WorkspaceFS, name string) (*preparedWrite, error) {
	named, err := charset.Named(in.Encoding)
	if err != nil {
		return nil, err
	}
	as, links := in.formOfNew(named), ""
	old, err := open(w, name, named)
	if err == nil {
		defer old.Close()
		links = old.linksNote()
		as, err = in.formOver(old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text := in.Content
	if as.dropMark {
		text = strings.TrimPrefix(text, charset.Mark)
	}
	if as.lineBreak != "" {
		text = strings.ReplaceAll(text, "\n", as.lineBreak)
	}
	data, err := as.encoding.Encode([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s was not written: %w", name, err)
	}
	return &preparedWrite{data, as, links}, nil
}

func (in writeInput) formOfNew(named charset.Encoding) form {
	encoding := named.ForNewFile()
	return form{encoding: encoding, dropMark: encoding.HasMark()}
}

// formOver returns the form that keeps old's encoding and line endings. It refuses where the encoding is not
// known and would matter, and where the content holds a U+FFFD that came from misreading the file.
func (in writeInput) formOver(old *file) (form, error) {
	data, err := old.bytes(maxWhole)
	if err != nil {
		return form{}, err
	}
	text := old.encoding.Decode(data)
	if old.info.Size() > maxWhole {
		text = text[:boundary(text, len(text)-1)]
	}
	content := []byte(in.Content)
	unknown := in.Encoding == "" && !old.encoding.HasMark()
	switch {
	case isBinary(text) && in.Encoding == "" && !isBinary(content):
		return form{}, fmt.Errorf("%s is not text; %s, and to replace it all the same, to utf-8", old.name, ifUTF16)
	case isBinary(text):
		return in.formOfNew(old.named), nil
	case !old.misread(text):
		if err := old.checkRewritable(data, content); err != nil {
			return form{}, err
		}
	case bytes.ContainsRune(content, utf8.RuneError), unknown && utf8.RuneCount(content) < len(content):
		return form{}, fmt.Errorf("%s is not %s, and this content would damage it; %s", old.name, old.encoding, encodingRemedy(old.encoding))
	}
	as := form{encoding: old.encoding, dropMark: old.encoding.HasMark() && !bytes.HasPrefix(text, []byte(charset.Mark))}
	if len(data) == 0 {
		as = in.formOfNew(old.named)
	}
	// Line endings are converted only if the new content has none of the kind that the file uses. Otherwise the
	// caller knew of that kind, and a bare LF beside CRLF may be meant, as within a CSV field.
	usual := usualBreak(text)
	if usual != "\n" && strings.Contains(in.Content, "\n") && !strings.Contains(in.Content, usual) {
		as.lineBreak = usual
	}
	as.mixes = mixesBreaks(content) && !mixesBreaks(text)
	return as, nil
}

func mixesBreaks(text []byte) bool {
	crlf := bytes.Count(text, []byte("\r\n"))
	return crlf > 0 && crlf < bytes.Count(text, []byte("\n"))
}

// checkRewritable refuses content beyond ASCII if the file has characters that its encoding would write back as
// other bytes, since rewriting the file would silently change them.
func (f *file) checkRewritable(data, content []byte) error {
	if f.encoding == (charset.Encoding{}) || f.info.Size() > maxWhole || utf8.RuneCount(content) == len(content) {
		return nil
	}
	if _, err := f.encoding.DecodeExactly(data); errors.Is(err, charset.ErrRespelt) {
		return fmt.Errorf("%s: %w; to replace the file all the same, delete it first", f.name, err)
	}
	return nil
}

// usualBreak returns the line ending that most of text's lines have.
func usualBreak(text []byte) string {
	if 2*bytes.Count(text, []byte("\r\n")) > bytes.Count(text, []byte("\n")) {
		return "\r\n"
	}
	return string(lineEnd(text))
}

// String describes how the form differs from plain UTF-8, as a clause for the end of write_file's result.
func (as form) String() string {
	var words string
	if as.encoding != (charset.Encoding{}) {
		words = ", in " + as.encoding.String()
	}
	if as.encoding.HasMark() {
		words += " with a BOM"
	}
	if as.lineBreak != "" {
		words += ", keeping its " + strings.NewReplacer("\r", "CR", "\n", "LF").Replace(as.lineBreak) + " line endings"
	}
	if as.mixes {
		words += ", which now has both LF and CRLF line endings, as the content does"
	}
	return words
}

type deleteInput struct {
	Path string `json:"path" jsonschema:"What to delete, relative to the workspace's root."`
}

func deleteFile(ctx context.Context, in deleteInput) (string, error) {
	w, name := sdk.Workspace(ctx), clean(in.Path)
	if err := w.Remove(name); err != nil {
		return "", withLookalike(w, name, err)
	}
	return fmt.Sprintf("Deleted %s.", name), nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
