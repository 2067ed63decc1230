package gitrepo

import (
	"bytes"
	"regexp"
	"slices"
)

// Signed is a commit or a tag, split as git splits it to check its signature.
type Signed struct {
	// Payload is the object without its signature.
	Payload []byte
	// Signature is armored, and may be of any kind that git knows. It is empty if the object is not signed.
	Signature []byte
}

// A Tag is an annotated tag.
type Tag struct {
	Signed
	// Name is the name that the tag gives itself, which its signature covers. Ref is the name that the server has
	// for it. They differ if someone has pointed one release's ref at another release's tag.
	Name, Ref string
}

// ParseTag reads a tag object as the one that r's ref leads to. It returns nil if content is no tag of that commit.
func (r *Remote) ParseTag(content []byte, commit string) *Tag {
	if header(content, "object") != commit {
		return nil
	}
	return &Tag{Signed: splitTag(content), Name: header(content, tagObject), Ref: r.tagName()}
}

// Content returns the tag object, as [Remote.ParseTag] reads it.
func (t *Tag) Content() []byte { return slices.Concat(t.Payload, t.Signature) }

// splitCommit takes the signature out of the headers of a commit. A commit may have one for each hash function.
func splitCommit(content []byte, id string) (s Signed) {
	own := "gpgsig"
	if len(id) == sha256Digits {
		own = "gpgsig-sha256"
	}
	var field string // field names the header that the line belongs to.
	inHeaders := true
	for line := range bytes.Lines(content) {
		name, value, _ := bytes.Cut(line, []byte(" "))
		if len(name) > 0 { // A line that begins with a space continues the header before it.
			field = string(name)
		}
		inHeaders = inHeaders && line[0] != '\n'
		switch {
		case !inHeaders || field != "gpgsig" && field != "gpgsig-sha256":
			s.Payload = append(s.Payload, line...)
		case field == own:
			s.Signature = append(s.Signature, value...)
		}
	}
	return s
}

var signatureStart = regexp.MustCompile(`(?m)^-----BEGIN (SSH SIGNATURE|PGP SIGNATURE|PGP MESSAGE|SIGNED MESSAGE)-----`)

// splitTag takes the signature from the end of a tag's message.
func splitTag(content []byte) Signed {
	starts := signatureStart.FindAllIndex(content, -1)
	if len(starts) == 0 {
		return Signed{Payload: content}
	}
	last := starts[len(starts)-1][0]
	return Signed{Payload: slices.Clip(content[:last]), Signature: content[last:]}
}
