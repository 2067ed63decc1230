package pack

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/suggest"
)

// A source gets the code of one member from the place that the member's [composition.Reference] names.
// Each method does the work of the [Packer] method of the same name. A new kind of source implements
// this interface and gets a case in job.source.
type source interface {
	fromSource(ctx context.Context) (composition.Code, error)
	fromLock(ctx context.Context, pin composition.Pin) (composition.Code, error)
	compare(ctx context.Context, pin composition.Pin) (composition.Code, error)
	pin(ctx context.Context, platforms []string) (composition.Pin, composition.Code, error)
}

func (j *job) source() source {
	switch j.member.Kind {
	case composition.BuiltinSource:
		return builtinSource{j}
	case composition.OCISource:
		return fetchedSource{j, ociRepository{j}}
	case composition.GitSource:
		return fetchedSource{j, j.gitRepository()}
	default:
		return folderSource{j}
	}
}

// A builtinSource is a package that is linked into the host's program, so it has nothing to build.
type builtinSource struct{ *job }

func (s builtinSource) fromSource(context.Context) (composition.Code, error) {
	if m, ok := s.Builtins[s.member.Builtin]; ok {
		return s.code(m, ""), nil
	}
	names := slices.Sorted(maps.Keys(s.Builtins))
	return composition.Code{}, problem(
		fmt.Sprintf("there is no builtin %q%s", s.member.Builtin, suggest.Hint(s.member.Builtin, names)),
		"this host's builtins: "+list(names))
}

// fromLock checks only a builtin's id against its pin. The rest of a builtin may change when the host is upgraded.
func (s builtinSource) fromLock(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	code, err := s.fromSource(ctx)
	if err == nil && code.Manifest.ID != pin.ID {
		return composition.Code{}, editedLock([]string{change("id", pin.ID, code.Manifest.ID)})
	}
	return code, err
}

func (s builtinSource) compare(ctx context.Context, pin composition.Pin) (composition.Code, error) {
	return s.fromLock(ctx, pin)
}

func (s builtinSource) pin(ctx context.Context, _ []string) (composition.Pin, composition.Code, error) {
	code, err := s.fromSource(ctx)
	if err != nil {
		return composition.Pin{}, composition.Code{}, err
	}
	pin := composition.NewPin(s.member.Source, code.Manifest)
	pin.Manifest = "" // A builtin's manifest is not pinned, or each upgrade of the host would need a new lock.
	return pin, code, nil
}
