package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/sdk"
)

type writeInput struct {
	Path    string `json:"path" jsonschema:"The file, relative to the workspace's root."`
	Content string `json:"content" jsonschema:"All that the file is to hold."`
}

func writeFile(ctx context.Context, in writeInput) (string, error) {
	name := clean(in.Path)
	if err := sdk.Workspace(ctx).WriteFile(name, []byte(in.Content)); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %s to %s.", count(len(in.Content), "byte"), name), nil
}

type deleteInput struct {
	Path string `json:"path" jsonschema:"What to delete, relative to the workspace's root."`
}

func deleteFile(ctx context.Context, in deleteInput) (string, error) {
	name := clean(in.Path)
	if err := sdk.Workspace(ctx).Remove(name); err != nil {
		return "", err
	}
	return fmt.Sprintf("Deleted %s.", name), nil
}

type editInput struct {
	Path       string `json:"path" jsonschema:"The file, relative to the workspace's root."`
	OldText    string `json:"old_text" jsonschema:"The text to replace, with enough around it to be unique."`
	NewText    string `json:"new_text" jsonschema:"The text to put in its place."`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence."`
}

// editFile starts again if the file changes under it, as it does when a model sends several edits at once.
func editFile(ctx context.Context, in editInput) (string, error) {
	const tries = 32
	for try := 1; ; try++ {
		report, err := in.apply(sdk.Workspace(ctx), clean(in.Path))
		if !errors.Is(err, sdk.ErrConflict) || try == tries {
			return report, err
		}
	}
}

func (in editInput) apply(w *sdk.WorkspaceFS, name string) (string, error) {
	if info, err := w.Stat(name); err != nil {
		return "", err
	} else if info.Size() > maxWhole {
		return "", fmt.Errorf("%s is over %d MiB, too large to edit", name, maxWhole>>20)
	}
	data, err := w.ReadFile(name)
	if err != nil {
		return "", err
	}
	decoded, order := decode(data), utf16Order(data)
	text := string(decoded)
	if isBinary(decoded) || order != nil && !bytes.Equal(encode(text, order), data) {
		return "", fmt.Errorf("%s is not text", name)
	}
	text, n, err := in.replace(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if err := w.WriteFileIf(name, encode(text, order), sdk.DigestOf(data)); err != nil {
		return "", err
	}
	return fmt.Sprintf("Replaced %s in %s.", count(n, "occurrence"), name), nil
}

// replace changes no byte outside the matches. A line break in old_text matches either kind, and one
// in new_text becomes the kind that is used where it lands.
func (in editInput) replace(text string) (string, int, error) {
	plain := func(s string) string { return strings.ReplaceAll(strings.TrimPrefix(s, bom), "\r\n", "\n") }
	from, to := plain(in.OldText), plain(in.NewText)
	if from == "" {
		return "", 0, errors.New("old_text is empty; to fill a file, use write_file")
	}
	pattern, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(from), "\n", `\r?\n`))
	if err != nil {
		return "", 0, errors.New("old_text is too long; edit a smaller piece")
	}
	matches := pattern.FindAllStringIndex(text, -1)
	if len(matches) == 0 {
		return "", 0, errors.New("old_text does not occur; read the file again and copy the text exactly")
	}
	if len(matches) > 1 && !in.ReplaceAll {
		return "", 0, fmt.Errorf("old_text occurs %d times; add text around it, or set replace_all", len(matches))
	}
	var out strings.Builder
	done, toCRLF := 0, strings.ReplaceAll(to, "\n", "\r\n")
	for _, m := range matches {
		out.WriteString(text[done:m[0]])
		if done = m[1]; to != toCRLF && usesCRLF(text, m[0]) {
			out.WriteString(toCRLF)
		} else {
			out.WriteString(to)
		}
	}
	return out.String() + text[done:], len(matches), nil
}

// usesCRLF looks at the first line break from offset on, or else at the last one.
func usesCRLF(text string, offset int) bool {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return strings.HasSuffix(text[:offset+i], "\r")
	}
	return strings.HasSuffix(text[:strings.LastIndexByte(text, '\n')+1], "\r\n")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
