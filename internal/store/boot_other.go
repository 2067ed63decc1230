//go:build !linux && !darwin

package store

import "errors"

func bootName() (string, error) { return "", errors.ErrUnsupported }
