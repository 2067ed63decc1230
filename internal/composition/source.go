package composition

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/frockhost/frockhost/manifest"
)

// The field "source" of a package says two things, which a [Member] keeps apart:
//
//   - Member.Source is the package's identity. It keys the lock, the package's data and schedules, and the
//     code to fall back to. So it must stay the same when the package is updated, and on every machine.
//   - Member.Reference says where to get the code now. It enters no id and is never stored, so whatever
//     may change between updates, such as a tag, belongs there.
//
// A new kind of source needs a [SourceKind] and a case in decodeSource here, and an implementation of
// the interface source in package pack.

// A SourceKind is a kind of place that a package's code comes from.
type SourceKind int

const (
	FolderSource  SourceKind = iota // FolderSource is a folder on this machine, such as "./plugins/x".
	BuiltinSource                   // BuiltinSource is code in the host's own program, such as "builtin:files".
)

const builtinScheme = "builtin:"

// A Reference says where a package's code comes from. Never use one to tell packages apart.
type Reference struct {
	Kind SourceKind
	// Dir is the absolute path of a FolderSource. It is empty for any other kind.
	Dir string
	// Builtin is the NAME of "builtin:NAME". It is empty for any other kind.
	Builtin string
}

// decodeSource splits a source, as the file writes it, into the package's identity and its reference.
func decodeSource(v value) (identity string, ref Reference) {
	written := v.slashed()
	switch name, isBuiltin := strings.CutPrefix(written, builtinScheme); {
	case isBuiltin:
		if !manifest.ValidID(name) {
			v.errorf("%s is not the name of a builtin, as in builtin:files", quote(name))
		}
		return written, Reference{Kind: BuiltinSource, Builtin: name}
	case written == "":
	case strings.Contains(written, "://"):
		v.errorf("a source is a folder or builtin:NAME, not a URL; fetch the package into a folder first")
	case strings.Contains(written, cwdVariable):
		v.errorf("a source cannot depend on ${cwd}, since the lock pins it; write a path relative to this file")
	default:
		return folderIdentity(written), Reference{Kind: FolderSource, Dir: v.resolve(written)}
	}
	return "", Reference{}
}

// folderIdentity gives all spellings of one path one form, which is the same on every machine.
func folderIdentity(written string) string {
	if first, rest, _ := strings.Cut(written, "/"); first == "~" {
		return "~/" + path.Clean("./"+rest)
	}
	clean := path.Clean(written)
	if first, _, _ := strings.Cut(clean, "/"); first == "" || first == "." || first == ".." || filepath.IsAbs(clean) {
		return clean
	}
	return "./" + clean
}
