package code

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/guest"
	"github.com/frockhost/frockhost/internal/wire"
)

// A state backs a script's global `state`, the object that a session keeps between scripts. It is fetched from
// the host on first use, so a script that does not use it pays nothing.
type state struct {
	reset  bool
	value  goja.Value      // value is nil until the script reads or assigns `state`.
	stored json.RawMessage // stored is the host's copy of the state, or nil until that is fetched.
}

func (st *state) fetch(ctx context.Context) error {
	if st.stored != nil {
		return nil
	}
	var reply wire.SessionState
	err := guest.Invoke(ctx, wire.MethodSessionGet, &wire.Empty{}, &reply)
	st.stored = reply.GetJson()
	return err
}

func (s *script) defineState(vm *goja.Runtime) error {
	st := &s.state
	get := func(goja.FunctionCall) goja.Value {
		if st.value == nil && st.reset {
			st.value = vm.NewObject()
		} else if st.value == nil {
			err := st.fetch(s.ctx)
			if err == nil {
				st.value, err = s.engine.FromJSON(st.stored)
			}
			if err != nil {
				throw(vm, fmt.Errorf("read state: %w", err))
			}
		}
		return st.value
	}
	set := func(call goja.FunctionCall) goja.Value {
		st.value = call.Argument(0)
		return goja.Undefined()
	}
	return vm.GlobalObject().DefineAccessorProperty("state", vm.ToValue(get), vm.ToValue(set), goja.FLAG_TRUE, goja.FLAG_FALSE)
}

// saveState stores the state if it has changed. The script must have ended.
func (s *script) saveState() error {
	now, err := s.encodeState()
	if now != nil {
		err = s.state.fetch(s.ctx)
		if err == nil && !bytes.Equal(now, s.state.stored) {
			err = guest.Invoke(s.ctx, wire.MethodSessionSet, &wire.SessionState{Json: now, Base: s.state.stored}, &wire.Empty{})
		}
	}
	if err != nil {
		return fmt.Errorf("state is not saved: %w", err)
	}
	return nil
}

// encodeState returns the script's state as JSON, or nil if the script did not use its state.
func (s *script) encodeState() (data json.RawMessage, err error) {
	err = s.engine.Do(s.ctx, func(*goja.Runtime) (err error) {
		switch {
		case s.state.value != nil:
			data, err = s.engine.ToJSON(s.state.value)
			if err == nil && !bytes.HasPrefix(data, []byte("{")) {
				err = errors.New("it must be an object")
			}
		case s.state.reset:
			data = json.RawMessage("{}")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}
