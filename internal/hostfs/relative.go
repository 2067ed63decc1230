package hostfs

import (
	"fmt"
	"path/filepath"
)

// Relative returns the path from the folder from to the path to, with slashes and a leading dot, as go.mod and a
// composition need it.
func Relative(from, to string) (string, error) {
	rel, err := filepath.Rel(from, to)
	if err != nil {
		return "", fmt.Errorf("no relative path leads from %s to %s; keep both on one drive", from, to)
	}
	if rel != "." && filepath.IsLocal(rel) {
		rel = "./" + rel
	}
	return filepath.ToSlash(rel), nil
}

// Absolute returns the clean path that path stands for, where path is absolute or is relative to the folder dir.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
