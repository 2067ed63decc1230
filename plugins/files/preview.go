package files

import (
	"context"
	"errors"
	"io/fs"

	"github.com/frockhost/frockhost/internal/wire"
	"github.com/frockhost/frockhost/sdk"
)

// A preview shows a person what a call would do, before the call is approved. It runs the very code that the call
// runs, short of storing the result, so the two cannot disagree.

// maxPreviewed is the most bytes of a file that a preview takes. Two such texts fit in one message, even if JSON
// escapes every byte.
const maxPreviewed = 1 << 20

var errNoPreview = errors.New("the file is too large to show, or is not text")

func previewEdit(ctx context.Context, in editInput) (*wire.Preview, error) {
	e, err := in.prepare(sdk.Workspace(ctx), clean(in.Path))
	if err != nil {
		return nil, err
	}
	return newPreview(e.before, e.after, false, "old_text", "new_text")
}

func previewWrite(ctx context.Context, in writeInput) (*wire.Preview, error) {
	w, name := sdk.Workspace(ctx), clean(in.Path)
	// The old text is read first. If the file changes after that, the host's second preview differs from this one.
	before, err := wholeText(w, name, in.Encoding)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return nil, err
	}
	stored, err := in.prepare(w, name)
	if err != nil {
		return nil, err
	}
	return newPreview(before, stored.form.encoding.Decode(stored.data), isNew, "content")
}

// wholeText returns a file's text, if that text accounts for every byte of the file.
func wholeText(w *sdk.WorkspaceFS, name, encoding string) ([]byte, error) {
	f, err := openFile(w, name, encoding)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.info.Size() > maxPreviewed {
		return nil, errNoPreview
	}
	data, err := f.bytes(maxPreviewed)
	if err != nil {
		return nil, err
	}
	return f.encoding.DecodeExactly(data)
}

func newPreview(before, after []byte, isNew bool, shows ...string) (*wire.Preview, error) {
	if max(len(before), len(after)) > maxPreviewed || isBinary(before) {
		return nil, errNoPreview
	}
	return &wire.Preview{Before: string(before), After: string(after), New: isNew, Shows: shows}, nil
}
