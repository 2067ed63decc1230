package history

import (
	"context"

	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/store"
)

// decoders has a decoder for each kind of event that changes the state. An event of any other kind only adds
// to the run's elapsed time.
var decoders = map[journal.Kind]func(journal.Event) (journal.Data, error){
	journal.KindRunStarted:          decode[journal.RunStarted],
	journal.KindCheckpointTaken:     decode[journal.CheckpointTaken],
	journal.KindLLMCompleted:        decode[journal.LLMCompleted],
	journal.KindLLMMended:           decode[journal.LLMMended],
	journal.KindCompressed:          decode[journal.Compressed],
	journal.KindSetAside:            decode[journal.SetAside],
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

// Replay reads a session's stored log and returns the state that it leads to.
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

// Apply updates the state with one log event, and keeps no reference to the event's bytes. An event that cannot be
// decoded affects no step but its own.
func (s *State) Apply(e journal.Event) {
	var data journal.Data
	if decode := decoders[e.Kind]; decode != nil {
		var err error
		data, err = decode(e)
		if err != nil {
			data = s.standIn(e.Kind)
		}
	}
	s.fold(e.Seq, e.Time, data)
}

// standIn returns the data to apply in place of an event that cannot be decoded. The start of a run or of a step
// gets a substitute, or the events after it would be lost too. Any other event marks its step as malformed.
func (s *State) standIn(kind journal.Kind) journal.Data {
	switch kind {
	case journal.KindRunStarted:
		return journal.RunStarted{Resumed: s.Phase != Idle}
	case journal.KindCheckpointTaken:
		return journal.CheckpointTaken{Inputs: []string{"[A message may be missing here: the log is damaged.]"}}
	case journal.KindLLMMended, journal.KindSetAside:
		return nil // The next refusal calls for the same remedy again.
	default:
		s.Step.Malformed = true
		return nil
	}
}
