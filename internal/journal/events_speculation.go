package journal

// The kinds that concern speculation. A speculative call has kinds of its own, and none of a real
// call's request, intent and result, so nothing that recovers or keeps calls takes it for one.
const (
	KindSpeculationStarted Kind = "speculation_started"
	KindSpeculationEnded   Kind = "speculation_ended"
	KindSpeculationClaimed Kind = "speculation_claimed"
	KindSpeculationSummary Kind = "speculation_summary"
)

// SpeculationStarted is the first event of a speculative call, or of a call below one.
type SpeculationStarted struct {
	CallID   string `json:"callId"`
	ParentID string `json:"parentId,omitempty"`
	Tool     string `json:"tool"`
	// Arguments is their text, which may be cut short.
	Arguments string `json:"arguments"`
}

// SpeculationEnded is its last. It holds nothing of the result.
type SpeculationEnded struct {
	CallID    string `json:"callId"`
	ErrorKind string `json:"errorKind,omitempty"`
}

// SpeculationClaimed says what a script's call found. Miss is why it had to run, and is empty for a hit.
type SpeculationClaimed struct {
	CallID        string `json:"callId"`
	SpeculativeID string `json:"speculativeId,omitempty"`
	Miss          string `json:"miss,omitempty"`
	SavedMicros   int64  `json:"savedMicros,omitzero"`
}

// SpeculationSummary gives the figures of one step.
type SpeculationSummary struct {
	Step int `json:"step"`
	// Hits and Misses count the script's calls to tools that qualify. Wasted counts the speculative
	// calls that ran and were not used.
	Hits   int `json:"hits"`
	Misses int `json:"misses"`
	Wasted int `json:"wasted"`
	// SavedMicros sums, over the hits, the time that the tool took less the time that the claim took.
	SavedMicros int64 `json:"savedMicros"`
}

func (SpeculationStarted) Kind() Kind { return KindSpeculationStarted }
func (SpeculationEnded) Kind() Kind   { return KindSpeculationEnded }
func (SpeculationClaimed) Kind() Kind { return KindSpeculationClaimed }
func (SpeculationSummary) Kind() Kind { return KindSpeculationSummary }
