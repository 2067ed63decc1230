package code

import (
	"encoding/json"
	"fmt"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/script"
)

// A state backs a script's global `state`, the object that a session keeps between scripts. It is fetched from
// the host on first use, so a script that does not use it pays nothing.
type state struct {
	script.State
	value goja.Value // value is nil until the script reads or assigns `state`.
}

func (s *execution) defineState(vm *goja.Runtime) error {
	st := &s.state
	get := func(goja.FunctionCall) goja.Value {
		if st.value == nil {
			data, err := st.Load(s.ctx)
			if err == nil {
				st.value, err = s.engine.FromJSON(data)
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
func (s *execution) saveState() error {
	now, err := s.encodeState()
	if err == nil {
		err = s.state.Save(s.ctx, now)
	}
	if err != nil {
		return fmt.Errorf("state is not saved: %w", err)
	}
	return nil
}

// encodeState returns the script's state as JSON, or nil if the script did not use its state.
func (s *execution) encodeState() (data json.RawMessage, err error) {
	err = s.engine.Do(s.ctx, func(*goja.Runtime) (err error) {
		if s.state.value != nil {
			data, err = s.engine.ToJSON(s.state.value)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}
