//go:build !linux

package view

import "errors"

// Serve fails, since only Linux has views.
func (*View) Serve(int, []string) (<-chan struct{}, error) { return nil, errors.ErrUnsupported }
