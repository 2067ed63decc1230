package history

import (
	"context"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

// decoders covers the kinds that the fold reads. Any other only shows that time has passed.
var decoders = map[journal.Kind]func(journal.Event) (journal.Data, error){
	journal.KindRunStarted:          decode[journal.RunStarted],
	journal.KindCheckpointTaken:     decode[journal.CheckpointTaken],
	journal.KindLLMCompleted:        decode[journal.LLMCompleted],
	journal.KindCompressed:          decode[journal.Compressed],
	journal.KindRolledBack:          decode[journal.RolledBack],
	journal.KindRunTerminal:         decode[journal.RunTerminal],
	journal.KindToolRequested:       decode[journal.ToolRequested],
	journal.KindToolStarted:         decode[journal.ToolStarted],
	journal.KindToolCompleted:       decode[journal.ToolCompleted],
	journal.KindOversized:           decode[journal.Oversized],
	journal.KindPermissionRequested: decode[journal.PermissionRequested],
	journal.KindPermissionResolved:  decode[journal.PermissionResolved],
	journal.KindAgentSpawned:        decode[journal.AgentSpawned],
	journal.KindAgentFinished:       decode[journal.AgentFinished],
	journal.KindMilestoneEvidence:   decode[journal.MilestoneEvidence],
	journal.KindMilestoneAdvanced:   decode[journal.MilestoneAdvanced],
	journal.KindMilestoneBlocked:    decode[journal.MilestoneBlocked],
	journal.KindCapabilityChanged:   decode[journal.CapabilityChanged],
	journal.KindBindingUsed:         decode[journal.BindingUsed],
}

func decode[T journal.Data](e journal.Event) (journal.Data, error) { return journal.Decode[T](e) }

// Replay folds a session's stored log.
func Replay(ctx context.Context, db store.Store, session string) (*State, error) {
	s := &State{}
	for e, err := range journal.Read(ctx, db, session, 0) {
		if err != nil {
			return nil, err
		}
		s.Apply(e)
	}
	return s, nil
}

// Apply folds in an event, and keeps none of its bytes. One that cannot be decoded spoils only its step.
func (s *State) Apply(e journal.Event) {
	var data journal.Data
	if decode := decoders[e.Kind]; decode != nil {
		var err error
		if data, err = decode(e); err != nil {
			data = s.standIn(e.Kind)
		}
	}
	s.fold(e.Seq, e.Time, data)
}

// standIn returns what to fold in place of an event that cannot be decoded. Runs and steps must still
// begin where they did, or the events that follow would be lost too.
func (s *State) standIn(kind journal.Kind) journal.Data {
	switch kind {
	case journal.KindRunStarted:
		return journal.RunStarted{Resumed: s.Phase != Idle}
	case journal.KindCheckpointTaken:
		return journal.CheckpointTaken{Inputs: []string{"[A message may be missing here: the log is damaged.]"}}
	default:
		s.Step.Malformed = true
		return nil
	}
}
