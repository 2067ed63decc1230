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
//   - Member.Reference says where to get the code now. It enters no id, so whatever may change between
//     updates, such as a tag, belongs there.
//
// A new kind of source needs a [SourceKind] and a case in decodeSource here, and an implementation of
// the interface source in package pack.

// A SourceKind is a kind of place that a package's code comes from.
type SourceKind int

const (
	FolderSource  SourceKind = iota // FolderSource is a folder on this machine, such as "./plugins/x".
	BuiltinSource                   // BuiltinSource is code in the host's own program, such as "builtin:files".
	OCISource                       // OCISource is a published package in a registry, such as "oci://registry.example.com/guard:1.4.0".
	GitSource                       // GitSource is a folder of a git repository, such as "git+https://example.com/plugins.git//guard?ref=v1.4.0".
)

const builtinScheme = "builtin:"

// A Reference says where a package's code comes from. Never use one to tell packages apart.
type Reference struct {
	Kind SourceKind
	// Dir is the absolute path of a FolderSource. It is empty for any other kind.
	Dir string
	// Builtin is the NAME of "builtin:NAME". It is empty for any other kind.
	Builtin string

	// Repository is "HOST/NAME" for an OCISource, and the URL that git is given for a GitSource.
	Repository string
	// Folder is the package's folder in the repository of a GitSource, with slashes. It is empty for the top.
	Folder string
	// Ref chooses the revision of an OCISource or a GitSource. It is a tag or a digest of the first, and a tag, a
	// branch or a commit of the second. It is empty for a git repository's default branch.
	Ref string
}

// IsFetched reports whether the code comes from a registry or a git repository.
func (r Reference) IsFetched() bool { return r.Kind == OCISource || r.Kind == GitSource }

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
		ref, err := ParseFetched(written)
		if err != nil {
			v.errorf("%v", err)
			break
		}
		return ref.Identity(), ref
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
