package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/sdk"
)

const maxEdited = 96 << 20 // maxEdited is the most bytes of UTF-8 that a text may have after an edit.

type editInput struct {
	Path       string `json:"path" jsonschema:"The file, relative to the workspace's root."`
	OldText    string `json:"old_text" jsonschema:"The text to replace, with enough around it to be unique."`
	NewText    string `json:"new_text" jsonschema:"The text to put in its place."`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence."`
	Encoding   string `json:"encoding,omitempty" jsonschema:"For a file that is not UTF-8 and has no BOM, such as windows-1252 or shift_jis."`
}

func editFile(ctx context.Context, in editInput) (string, error) {
	return retryConflicts(func() (string, error) { return in.apply(sdk.Workspace(ctx), clean(in.Path)) })
}

func (in editInput) apply(w *sdk.WorkspaceFS, name string) (string, error) {
	e, err := in.prepare(w, name)
	if err != nil {
		return "", err
	}
	if bytes.Equal(e.after, e.before) {
		return fmt.Sprintf("Nothing changed in %s: new_text is the same as what it replaces.", name), nil
	}
	e.before = nil // A large file's old text can then be collected while the new one is encoded.
	data, err := e.file.encoding.Encode(e.after)
	if err != nil {
		return "", fmt.Errorf("%s is unchanged: %w", name, err)
	}
	if err := w.WriteFileIf(name, data, e.was); err != nil {
		return "", err
	}
	result := fmt.Sprintf("Replaced %s in %s.", count(e.replaced, "occurrence"), name)
	if e.overlap {
		result += " Some occurrences overlap, so they were taken from left to right."
	}
	return result + e.file.linksNote(), nil
}

// A preparedEdit is an edit that has been made in memory, and not yet stored.
type preparedEdit struct {
	editReport
	file          *file // file is closed.
	was           sdk.FileDigest
	before, after []byte
}

// prepare edits the decoded text, so that no match begins within a character. It takes only a file whose text
// encodes to the same bytes again, so that no byte outside the matches changes.
func (in editInput) prepare(w *sdk.WorkspaceFS, name string) (*preparedEdit, error) {
	f, err := openFile(w, name, in.Encoding)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.info.Size() > maxWhole {
		return nil, fmt.Errorf("%s is over %d MiB, too large to edit", name, maxWhole>>20)
	}
	if isBinary(f.encoding.Decode(f.head)) {
		return nil, fmt.Errorf("%s is not text; %s", name, ifUTF16)
	}
	data, err := f.bytes(maxWhole)
	if err != nil {
		return nil, err
	}
	e := &preparedEdit{file: f, was: sdk.DigestOf(data)}
	e.before, err = f.encoding.DecodeExactly(data)
	if errors.Is(err, charset.ErrRespelt) {
		return nil, fmt.Errorf("%s is unchanged: %w; convert the file to UTF-8 to edit it", name, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; %s", name, err, encodingRemedy(f.encoding))
	}
	e.after, e.editReport, err = in.edit(e.before, f.encoding)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return e, nil
}

// An editReport says what an edit has done.
type editReport struct {
	replaced int
	overlap  bool // overlap says that an occurrence was skipped because it began within one that was replaced.
}

// edit returns text with the replacements made, or says why it is not clear what to replace.
func (in editInput) edit(text []byte, encoding charset.Encoding) ([]byte, editReport, error) {
	from, to := in.OldText, in.NewText
	// A caller may copy the file's byte order mark with the first line. The decoded text has no mark, so it is dropped.
	if encoding.HasMark() && strings.HasPrefix(from, charset.Mark) && !bytes.Contains(text, []byte(from)) {
		from, to = from[len(charset.Mark):], strings.TrimPrefix(to, charset.Mark)
	}
	if from == "" {
		return nil, editReport{}, errors.New("old_text is empty; to fill a file, use write_file")
	}
	r := newReplacer(text, from, to)
	n := bytes.Count(r.searched, r.from)
	if n == 0 {
		return nil, editReport{}, errors.New("old_text does not occur; read the file again and copy the text exactly")
	}
	overlap := r.overlaps()
	if !in.ReplaceAll && (n > 1 || overlap) {
		return nil, editReport{}, r.ambiguous(n, overlap)
	}
	size := int64(len(text)) + int64(n)*int64(r.growth())
	if size > maxEdited {
		return nil, editReport{}, fmt.Errorf("the edit would make it larger than %d MiB", maxEdited>>20)
	}
	return r.replaceAll(make([]byte, 0, size)), editReport{n, overlap}, nil
}

// ambiguous returns the error for an old_text that occurs more than once. n counts the occurrences that do
// not overlap, and overlap says that there are also some that do.
func (r *replacer) ambiguous(n int, overlap bool) error {
	first := bytes.Index(r.searched, r.from)
	second := first + 1 + bytes.Index(r.searched[first+1:], r.from)
	line := func(offset int) int { return 1 + bytes.Count(r.searched[:offset], []byte{lineEnd(r.text)}) }
	times, remedy := strconv.Itoa(n)+" times", "add text around it, or set replace_all"
	if overlap {
		times, remedy = "in places that overlap", "add text around it"
	}
	return fmt.Errorf("old_text occurs %s, first at lines %d and %d; %s", times, line(first), line(second), remedy)
}
