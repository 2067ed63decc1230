package pack

import (
	"bytes"
	"context"
	"errors"

	"github.com/frockhost/frockhost/internal/blobs"
	"github.com/frockhost/frockhost/internal/composition"
)

// A Bundler makes one script of the module entry in the folder dir and all that
// it imports, and says what made it. It may fail with a [*composition.Problem].
type Bundler func(ctx context.Context, dir, entry string) ([]byte, composition.Build, error)

func (j *job) bundle(ctx context.Context, a *artifact, to target) error {
	if j.Bundler == nil {
		return problem("this program cannot build js packages",
			"A program that embeds the host sets Options.Bundler. Or store the bundle first, with: frockhost verify")
	}
	script, build, err := j.Bundler(ctx, j.member.Dir, to.Entry)
	if p, ok := errors.AsType[*composition.Problem](err); ok {
		return problem(p.Message, abridge(p.Diagnostics)...)
	} else if err != nil {
		return err
	}
	a.content, a.build = bytes.NewReader(script), &build
	a.digest, err = blobs.Sum(bytes.NewReader(script))
	return err
}
