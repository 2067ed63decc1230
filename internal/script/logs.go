package script

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/frockhost/frockhost/internal/guest"
)

const (
	maxLogLine = 16 << 10
	// maxLogHalf bytes are kept of a log's start, and as many of its end, which often says why a script failed.
	maxLogHalf = 16 << 10
	// lineCost is added to each line's size, so that the number of empty lines is bounded too.
	lineCost = 16
)

// Logs keeps the start and the end of what a script prints. It is safe for concurrent use.
type Logs struct {
	// remarked holds the names of the tools for which the log already warns that text came along with a JSON value.
	remarked sync.Map

	mu                 sync.Mutex
	head, tail         []string
	headSize, tailSize int
	dropped            int
}

// Add logs one entry, which may have several lines. level is the name of a method of JavaScript's console.
func (l *Logs) Add(ctx context.Context, level, text string) { l.AddStart(ctx, level, text, 0) }

// AddStart is like [Logs.Add], for a very long entry whose last bytes have been omitted already.
func (l *Logs) AddStart(ctx context.Context, level, start string, omitted int) {
	text := clipStart(ctx, start, omitted, maxLogLine)
	if level == "warn" || level == "error" {
		text = level + ": " + text
	}
	l.mu.Lock()
	defer l.mu.Unlock()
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

// Lines returns the entries that were kept, with a note in place of any that were not.
func (l *Logs) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := append([]string{}, l.head...)
	if l.dropped > 0 {
		lines = append(lines, fmt.Sprintf("[%d lines left out]", l.dropped))
	}
	return append(lines, l.tail...)
}

// clip returns text if it is within limit. Otherwise it returns the start, and a note of how much is left out.
func clip(ctx context.Context, text string, limit int) string { return clipStart(ctx, text, 0, limit) }

func clipStart(ctx context.Context, text string, omitted, limit int) string {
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
	return fmt.Sprintf("%s[%d bytes left out]", strings.ToValidUTF8(string(start), ""), len(text)+omitted-limit)
}
