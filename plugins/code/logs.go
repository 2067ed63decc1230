package code

import (
	"context"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/internal/guest"
)

const (
	maxLogLine = 16 << 10
	// maxLogHalf bytes are kept of a log's start, and as many of its end, which often says why a script failed.
	maxLogHalf = 16 << 10
	// lineCost is added to each line's size, so that the number of empty lines is bounded too.
	lineCost = 16
)

// logs keeps the start and the end of what a script writes to the console.
type logs struct {
	head, tail         []string
	headSize, tailSize int
	dropped            int
}

func (l *logs) add(ctx context.Context, level, text string) {
	text = clip(ctx, text, maxLogLine)
	if level == "warn" || level == "error" {
		text = level + ": " + text
	}
	if l.headSize < maxLogHalf {
		l.head, l.headSize = append(l.head, text), l.headSize+len(text)+lineCost
		return
	}
	l.tail, l.tailSize = append(l.tail, text), l.tailSize+len(text)+lineCost
	for l.tailSize > maxLogHalf && len(l.tail) > 1 {
		l.tailSize -= len(l.tail[0]) + lineCost
		l.tail = l.tail[1:]
		l.dropped++
	}
}

func (l *logs) lines() []string {
	lines := append([]string{}, l.head...)
	if l.dropped > 0 {
		lines = append(lines, fmt.Sprintf("[%d lines left out]", l.dropped))
	}
	return append(lines, l.tail...)
}

// clip returns text if it is within limit. Otherwise it returns the start, and a note of how much is left out.
func clip(ctx context.Context, text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	var cutter guest.Cutter
	start, err := cutter.Cut(ctx, []byte(text[:min(limit+cutter.Margin(ctx), len(text))]), 0, limit)
	if err != nil {
		// The script's call has been stopped, so the host cannot be asked whether shortening the text would expose
		// part of a secret. None of the text is kept.
		limit = 0
	}
	return fmt.Sprintf("%s[%d bytes left out]", strings.ToValidUTF8(string(start), ""), len(text)-limit)
}
