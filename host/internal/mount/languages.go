package mount

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/program"
	"github.com/frockhost/frockhost/host/internal/python"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// A polyglot is the starter of builtin:code when Python is turned on. Each language has a pool of its own, and the
// pools share the package's bindings, so scripts have the same tools and the same state in both.
type polyglot struct {
	plugin
	python *python.Starter
}

func (m *mounter) pythonFor(p *composition.Package, cleared func() error) *python.Starter {
	return &python.Starter{Cleared: cleared, Program: program.Spec{
		Package: *p, File: m.file, StateDir: m.StateDir, Private: m.SecretFiles, Sandbox: m.Sandbox,
	}}
}

func (p polyglot) serve(ctx context.Context, spec *instance.Spec, bindings *binding.Set, _ packageWatcher) (processes, failure.List) {
	p.Handler, p.python.Handler = bindings.Handle, bindings.Handle
	languages := spec.Package.Languages()
	pools := &scriptPools{languages: languages, pools: make([]*instance.Pool, len(languages)), sealed: p.python.Program.IsConfined()}
	failed := make([]failure.List, len(languages))
	inParallel(len(languages), func(i int) {
		own := *spec
		if languages[i] == composition.Python {
			own.Starter = p.python
		}
		pools.pools[i], failed[i] = instance.StartPool(ctx, &own)
	})
	if failures := slices.Concat(failed...); failures != nil {
		pools.Close()
		return nil, failures
	}
	return pools, nil
}

// scriptPools gives each script to the pool for its language.
type scriptPools struct {
	languages []composition.Language
	pools     []*instance.Pool // pools[i] runs languages[i]. It is nil if it did not start.
	sealed    bool             // Python runs in the sandbox.
}

// errUnsealedShadow refuses to run unfinished Python that could reach the machine without any tool. Its effects would
// happen once for each shadow, and before any hook had seen the cell.
var errUnsealedShadow = errors.New("without the sandbox, it runs only finished Python cells")

// Call takes the argument "language" out of a call to run_code, and sends the rest to that language's pool.
func (s *scriptPools) Call(ctx context.Context, req instance.Request) error {
	call := proto.CloneOf(req.Message.(*wire.ToolCall)) // The package has no hooks.
	var arguments struct {
		Language composition.Language `json:"language,omitempty"`
		Code     json.RawMessage      `json:"code"`
		Reset    json.RawMessage      `json:"reset,omitempty"`
	}
	if err := json.Unmarshal(call.GetArguments(), &arguments); err != nil {
		return &failure.CallError{Reason: failure.Refused, Err: err}
	}
	i := slices.Index(s.languages, cmp.Or(arguments.Language, s.languages[0]))
	if i < 0 {
		return &failure.CallError{Reason: failure.Refused, Err: fmt.Errorf("it does not run the language %.20q", arguments.Language)}
	}
	if s.languages[i] == composition.Python && !s.sealed && call.GetOrigin().GetSpeculative() {
		return &failure.CallError{Reason: failure.Refused, Err: errUnsealedShadow}
	}
	arguments.Language = ""
	call.Arguments, _ = text.JSON(arguments) // What has just been decoded can be encoded.
	req.Message = call
	return s.pools[i].Call(ctx, req)
}

// Close closes the pools side by side, since a script in one may be waiting for a script in another.
func (s *scriptPools) Close() {
	var closing sync.WaitGroup
	for _, pool := range s.pools {
		if pool != nil {
			closing.Go(pool.Close)
		}
	}
	closing.Wait()
}
