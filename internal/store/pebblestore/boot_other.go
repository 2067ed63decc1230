//go:build !linux && !darwin

package pebblestore

import "errors"

func bootName() (string, error) { return "", errors.ErrUnsupported }
