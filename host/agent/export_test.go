package agent

import "github.com/frockhost/frockhost/internal/journal"

// JournalOf returns the writer of a session's log.
func JournalOf(s *Session) *journal.Writer { return s.log }
