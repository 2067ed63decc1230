package wire

// The methods of the commands binding.
const (
	MethodCommandsList = "commands.list"
	MethodCommandsRun  = "commands.run"
)
