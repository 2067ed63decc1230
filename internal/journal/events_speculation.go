package journal

// These kinds of event record speculation, in which the host runs a script's calls while the model is still
// writing the script. A speculative call logs none of a real call's events, so that resuming and gc never
// mistake it for a real call.
const (
	KindSpeculationStarted Kind = "speculation_started"
	KindSpeculationEnded   Kind = "speculation_ended"
	KindSpeculationClaimed Kind = "speculation_claimed"
	KindSpeculationSummary Kind = "speculation_summary"
)

// SpeculationStarted is the first event of a speculative call, or of a call nested in one.
type SpeculationStarted struct {
	CallID   string `json:"callId"`
	ParentID string `json:"parentId,omitempty"`
	Tool     string `json:"tool"`
	// Arguments is the text of the call's arguments, which may be truncated.
	Arguments string `json:"arguments"`
}

// SpeculationEnded is the last event of a speculative call. The event holds nothing of the call's result.
type SpeculationEnded struct {
	CallID    string `json:"callId"`
	ErrorKind string `json:"errorKind,omitempty"`
}

// SpeculationClaimed records whether a script's call could use the result of a speculative call. Miss is
// empty if it could, and otherwise says why the call had to run.
type SpeculationClaimed struct {
	CallID        string `json:"callId"`
	SpeculativeID string `json:"speculativeId,omitempty"`
	Miss          string `json:"miss,omitempty"`
	SavedMicros   int64  `json:"savedMicros,omitzero"`
}

// SpeculationSummary gives the totals of speculation for one step of an agent.
type SpeculationSummary struct {
	Step int `json:"step"`
	// Hits and Misses count the script's calls to tools that allow speculation, by whether a speculative
	// result was used. Wasted counts the speculative calls whose results were not used.
	Hits   int `json:"hits"`
	Misses int `json:"misses"`
	Wasted int `json:"wasted"`
	// SavedMicros is the time that speculation saved. For each speculative result that the script used, it adds the
	// tool's running time less the time that the script waited for the result.
	SavedMicros int64 `json:"savedMicros"`
}

func (SpeculationStarted) Kind() Kind { return KindSpeculationStarted }
func (SpeculationEnded) Kind() Kind   { return KindSpeculationEnded }
func (SpeculationClaimed) Kind() Kind { return KindSpeculationClaimed }
func (SpeculationSummary) Kind() Kind { return KindSpeculationSummary }
