package journal

import "time"

// The kinds of the notify and schedule bindings.
const (
	KindNotified      Kind = "notified"
	KindScheduleFired Kind = "schedule_fired"
)

// Notified is a package's message to the user.
type Notified struct {
	CallID  string `json:"callId,omitempty"`
	Package string `json:"package"`
	Text    string `json:"text"`
}

// ScheduleFired is the first event of a scheduled call's session.
type ScheduleFired struct {
	ScheduleID string    `json:"scheduleId"`
	Package    string    `json:"package"`
	Due        time.Time `json:"due"`
	// CreatedIn is the session that made the schedule.
	CreatedIn string `json:"createdIn"`
}

func (Notified) Kind() Kind      { return KindNotified }
func (ScheduleFired) Kind() Kind { return KindScheduleFired }
