package binding

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/frockhost/frockhost/internal/wire"
)

// maxConditions is the most conditions that one Trace records for a speculative tool call. It bounds the trace's
// memory, and the time that checking it takes.
const maxConditions = 4096

// errRefusedAhead is why the result of a speculative tool call is discarded if a binding refused one of its
// requests: the real call might be allowed that request.
var errRefusedAhead = errors.New("it was refused a binding")

// A Trace collects the conditions on which the result of a speculative tool call stays valid, such as a file that
// it read being unchanged. It covers the calls nested in that call too. It is safe for concurrent use, and a nil
// one records nothing.
type Trace struct {
	mu         sync.Mutex
	conditions []func(context.Context) error
	spoiled    error
}

// Require adds a condition that must hold for the speculative tool call's result to be used. The condition returns
// nil, or why that result is no longer valid.
func (t *Trace) Require(condition func(context.Context) error) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.conditions) == maxConditions {
		t.spoiled = errors.New("it read too much to check")
		return
	}
	t.conditions = append(t.conditions, condition)
}

// Spoil marks the speculative result as unfit to stand in for the result of a real call.
func (t *Trace) Spoil(why error) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spoiled = why
}

// Check returns nil if the speculative result is still valid.
func (t *Trace) Check(ctx context.Context) error {
	t.mu.Lock()
	conditions, err := slices.Clip(t.conditions), t.spoiled
	t.mu.Unlock()
	for i := 0; err == nil && i < len(conditions); i++ {
		err = conditions[i](ctx)
	}
	return err
}

// trace records that the result of a speculative tool call depends on a binding's answer to one request. A read is
// later checked by repeating it and comparing the answers. That covers a missing file as well as a changed one,
// and no binding has to detect changes itself.
func (s *Set) trace(kind Kind, service *slot, use *Use, reply proto.Message, err error) {
	t, req, by := use.Call.Trace, use.req, use.Call.Caller
	repeatable := slices.Contains(kind.Repeatable, use.Op)
	var answer [sha256.Size]byte
	if repeatable {
		answer = digest(reply, err)
	}
	t.Require(func(ctx context.Context) error {
		if service.life.Err() != nil {
			return fmt.Errorf("the %s grant has changed", kind.Name)
		}
		if repeatable && digest(s.serve(ctx, &Use{Call: &Call{Caller: by, ReadOnly: true}, req: req, set: s})) != answer {
			return fmt.Errorf("what it read through %s has changed", kind.Name)
		}
		return nil
	})
}

func digest(reply proto.Message, err error) [sha256.Size]byte {
	var data []byte
	if err == nil {
		data, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte("reply "), reply)
	}
	if err != nil {
		data = fmt.Appendf(nil, "error %v %v", wire.CodeOf(err), err)
	}
	return sha256.Sum256(data)
}
