package sandbox

import (
	"errors"
	"time"
)

// Check returns an *UnavailableError if p's mode forbids running it unconfined.
func (p *Program) Check() error { return thisSystem().admit(p.Mode) }

// StartProgram runs p unconfined, if Check allows that.
func StartProgram(p Program) (*Family, error) { return nil, errors.ErrUnsupported }

func (f *Family) usage() (time.Duration, int64, error) { return 0, 0, errors.ErrUnsupported }
