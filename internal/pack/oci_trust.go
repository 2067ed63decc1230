package pack

import (
	"context"

	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/internal/signature"
	"github.com/frockhost/frockhost/manifest"
)

// checkSignatures refuses a revision that is not signed as the member's trust entries demand. It asks the registry only
// if the signatures that it has kept do not suffice, and keeps none of a revision that it refuses.
func (r ociRepository) checkSignatures(ctx context.Context, revision manifest.Digest) error {
	demands, err := r.loadDemands(signature.ParseCosignKeys)
	if err != nil || len(demands) == 0 {
		return err
	}
	store, name := signature.StoreIn(r.StateDir), r.member.At(string(revision))
	kept, err := store.Load(revision)
	if err != nil {
		return err
	}
	refusal := demands.check(name, r.evidence(revision, oci.Signatures{Found: kept}))
	if refusal == nil {
		return nil
	}

	var published oci.Signatures
	registry, err := r.registry()
	if err == nil {
		published, err = oci.ReadSignatures(ctx, registry, r.member.Repository, revision)
	}
	now := demands.check(name, r.evidence(revision, published))
	switch {
	case now == nil:
		return store.Save(revision, published.Found)
	case err == nil && len(published.Found) == 0 && len(kept) > 0:
		return refusal
	case err == nil:
		return now
	case cancelled(err):
		return err
	case len(kept) > 0:
		return notAskedAgain(refusal)
	}
	p := problemOf(err)
	p.Message = "its signature cannot be checked: " + p.Message
	return p
}

func (r ociRepository) evidence(revision manifest.Digest, signatures oci.Signatures) evidence {
	found := evidence{notes: signatures.Notes, howToSign: signature.CosignCommand(r.member.Repository, revision)}
	for _, s := range signatures.Found {
		found.signatures = append(found.signatures, s)
	}
	return found
}
