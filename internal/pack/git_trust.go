package pack

import (
	"fmt"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/gitrepo"
	"github.com/frockhost/frockhost/internal/signature"
)

// maxLockedTag bounds a tag that is copied into the lock. Its message may hold the notes of a release.
const maxLockedTag = 64 << 10

// A commitCheck holds the commit of one origin to the member's trust entries.
type commitCheck struct {
	remote  *gitrepo.Remote // remote is that of the origin's ref.
	demands demands
	locked  *gitrepo.Tag // locked is the tag that the lock holds, or nil.
}

func (g gitRepository) checkOf(origin composition.Origin) (commitCheck, error) {
	remote := g.named
	if origin.Ref != g.member.Ref {
		remote = gitrepo.New(g.StateDir, g.member.Repository, origin.Ref)
	}
	demands, err := g.loadDemands(signature.ParseSSHKeys)
	return commitCheck{remote: remote, demands: demands, locked: remote.ParseTag(origin.SignedTag, origin.Revision)}, err
}

// tags returns those of the repository's tag and the lock's that were made under the ref's name. Whoever controls the
// repository could pass off an old, signed release as a new one if any other counted.
func (c commitCheck) tags(head *gitrepo.Head) []*gitrepo.Tag {
	return slices.DeleteFunc([]*gitrepo.Tag{head.Tag, c.locked}, func(tag *gitrepo.Tag) bool { return tag == nil || tag.Name != tag.Ref })
}

// signatures refuses a commit unless its signature and those of its tags meet every demand.
func (c commitCheck) signatures(head *gitrepo.Head) error {
	found := evidence{howToSign: "git -c gpg.format=ssh tag -s TAG " + head.ID}
	found.addGit("the commit", head.Commit)
	for _, tag := range c.tags(head) {
		found.addGit("the tag "+tag.Ref, tag.Signed)
	}
	found.notes = slices.Compact(found.notes)
	err := c.demands.check("the commit "+head.ID, found)
	if tag := head.Tag; err != nil && tag != nil && tag.Name != tag.Ref {
		return problem(fmt.Sprintf("the tag %s has moved, or was pushed by mistake: it leads to a tag that was made as %.100q", tag.Ref, tag.Name),
			"A signature counts only for the name that was signed. Ask the publisher.")
	}
	return err
}

// signedTag returns the tag by which a demanded key has given the commit the ref's name, or nil if there is none.
func (c commitCheck) signedTag(head *gitrepo.Head) []byte {
	for _, tag := range c.tags(head) {
		s, err := signature.ParseSSH(tag.Signature, tag.Payload)
		if err == nil && slices.ContainsFunc(c.demands, func(d demand) bool { return slices.ContainsFunc(d.keys, s.MadeBy) }) {
			return tag.Content()
		}
	}
	return nil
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
