package pack

import (
	"context"
	"errors"
	"slices"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// Fetch is like [Packer.FromLock], but also gets what [Packer.Compare] would download, and replaces stored code that
// is corrupt. Both then work offline.
func (p *Packer) Fetch(ctx context.Context, m composition.Member, pin composition.Pin) error {
	j := &job{Packer: p, member: m, id: pin.ID}
	return j.asProblem(j.fetch(ctx, pin))
}

func (j *job) fetch(ctx context.Context, pin composition.Pin) error {
	for _, d := range []manifest.Digest{pin.Manifest, pin.Artifact(thisPlatform)} {
		if state := j.Blobs.Check(d); errors.Is(state, blobs.ErrCorrupt) {
			j.warn("its stored code was corrupt, and is restored", state.Error(), whoWrote)
			if err := j.Blobs.Remove(d); err != nil {
				return err
			}
		}
	}
	from := j.source()
	if fetched, ok := from.(fetchedSource); ok {
		_, err := fetched.fromRevision(ctx, pin)
		return err
	}
	code, err := from.fromLock(ctx, pin)
	switch {
	case err != nil || j.member.Kind != composition.FolderSource:
		return err
	case code.Manifest.Runtime.Kind == manifest.RuntimeGo:
		return j.downloadModules(ctx, code.Manifest.Runtime.Entry)
	}
	return j.installIfDue(ctx, code)
}

// downloadModules fills Go's module cache with what a folder needs in order to build. A machine that has no Go may still
// run the stored program, and has no use for the modules.
func (j *job) downloadModules(ctx context.Context, entry string) error {
	t, noGo := j.builder.toolchain(ctx)
	dir, _, noSources := locate(j.member.Dir, entry)
	if noGo != nil || noSources != nil {
		return ctx.Err()
	}
	cmd := j.goCommand(ctx, t, dir, slices.Concat([]string{"list", "-deps", "-f={{/* Only errors are of use. */}}"}, buildFlags, []string{"."})...)
	out, err := cmd.CombinedOutput()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return problem("its Go modules cannot be downloaded", j.explainBuild(out, err)...)
}

// installIfDue installs the dependencies that a folder needs in order to build to code. A CI cache often brings back
// the stored code without them.
func (j *job) installIfDue(ctx context.Context, code composition.Code) error {
	deps, err := j.dependencies(code.Manifest.Runtime)
	if deps == nil || !deps.Due() {
		return err
	}
	a, err := j.produceHere(ctx, code.Manifest.Runtime, code.Artifact)
	if err == nil {
		a.close()
	}
	return err
}
