package tree

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
)

type fingerprint struct {
	kind kind
	sum  [sha256.Size]byte
}

// Diff returns a line for each file that differs between two archives, by path.
func Diff(before, after io.Reader) ([]string, error) {
	old, err := index(before)
	if err != nil {
		return nil, err
	}
	now, err := index(after)
	if err != nil {
		return nil, err
	}
	both := maps.Clone(old)
	maps.Copy(both, now)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if how := change(old[name], now[name]); how != "" {
			lines = append(lines, fmt.Sprintf("%s: %q", how, name))
		}
	}
	return lines, nil
}

func change(old, now fingerprint) string {
	switch {
	case old == now:
		return ""
	case old == fingerprint{}:
		return "added"
	case now == fingerprint{}:
		return "removed"
	case old.sum != now.sum || old.kind == link || now.kind == link:
		return "changed"
	case now.kind == executable:
		return "now executable"
	}
	return "no longer executable"
}

func index(archive io.Reader) (map[string]fingerprint, error) {
	files := map[string]fingerprint{}
	err := read(archive, func(e entry, content io.Reader) error {
		sum := sha256.New()
		_, err := io.Copy(sum, content)
		files[e.path] = fingerprint{e.kind, [sha256.Size]byte(sum.Sum(nil))}
		return err
	})
	return files, err
}
