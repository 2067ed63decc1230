package wire

// The methods of the schedule binding.
const (
	MethodScheduleAdd    = "schedule.add"
	MethodScheduleList   = "schedule.list"
	MethodScheduleCancel = "schedule.cancel"
)
