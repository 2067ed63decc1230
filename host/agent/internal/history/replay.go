package history

import (
	"context"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

// decoders covers the kinds that the fold reads. Any other only shows that time has passed.
var decoders = map[journal.Kind]func(journal.Event) (journal.Data, error){
	journal.KindRunStarted:         decode[journal.RunStarted],
	journal.KindCheckpointTaken:    decode[journal.CheckpointTaken],
	journal.KindLLMCompleted:       decode[journal.LLMCompleted],
	journal.KindCompressed:         decode[journal.Compressed],
	journal.KindRolledBack:         decode[journal.RolledBack],
	journal.KindRunTerminal:        decode[journal.RunTerminal],
	journal.KindToolRequested:      decode[journal.ToolRequested],
	journal.KindToolStarted:        decode[journal.ToolStarted],
	journal.KindToolCompleted:      decode[journal.ToolCompleted],
	journal.KindPermissionResolved: decode[journal.PermissionResolved],
	journal.KindBindingUsed:        decode[journal.BindingUsed],
}

func decode[T journal.Data](e journal.Event) (journal.Data, error) { return journal.Decode[T](e) }

// Replay folds a session's stored log.
func Replay(ctx context.Context, db store.Store, session string) (*State, error) {
	s := &State{}
	for e, err := range journal.Read(ctx, db, session, 0) {
		if err != nil {
			return nil, err
		}
		s.ApplyStored(e)
	}
	return s, nil
}

// ApplyStored folds in an event as it was read. One that cannot be decoded spoils only its step.
func (s *State) ApplyStored(e journal.Event) {
	var data journal.Data
	if decode := decoders[e.Kind]; decode != nil {
		var err error
		if data, err = decode(e); err != nil {
			data, s.Step.Malformed = nil, true
		}
	}
	s.Apply(e.Seq, e.Time, data)
}
