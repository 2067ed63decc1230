package pack

import (
	"fmt"

	"github.com/frockhost/frockhost/internal/gitrepo"
	"github.com/frockhost/frockhost/internal/signature"
)

// checkCommit refuses a revision unless the signatures of its commit and of its tag meet every demand.
func (all demands) checkCommit(revision *gitrepo.Revision) error {
	found := evidence{howToSign: "git -c gpg.format=ssh tag -s TAG " + revision.ID}
	found.addGit("the commit", revision.Commit)
	switch tag := revision.Tag; {
	case tag == nil || all.unmet(found.signatures) == nil:
	case tag.Name == tag.Ref:
		found.addGit("the tag "+tag.Ref, tag.Signed)
	default:
		// Whoever controls the repository could otherwise pass off an old, signed release as a new one.
		return problem(fmt.Sprintf("the tag %s has moved, or was pushed by mistake: it leads to a tag that was made as %.100q", tag.Ref, tag.Name),
			"A signature counts only for the name that was signed. Ask the publisher.")
	}
	return all.check("the commit "+revision.ID, found)
}

// addGit adds the signature of a commit or a tag, if it has one.
func (e *evidence) addGit(what string, signed gitrepo.Signed) {
	if len(signed.Signature) == 0 {
		return
	}
	s, err := signature.ParseSSH(signed.Signature, signed.Payload)
	if err != nil {
		e.notes = append(e.notes, fmt.Sprintf("%s has %v", what, err))
		return
	}
	e.signatures = append(e.signatures, s)
	e.notes = append(e.notes, what+" is signed by the key "+s.Signer())
}
