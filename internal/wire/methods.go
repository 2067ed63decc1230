package wire

// The host calls these methods of a package. Their messages are in frockhost.proto.
const (
	MethodLoad     = "load"
	MethodDescribe = "describe"
	MethodStart    = "start"
	MethodTool     = "tool"
	MethodHook     = "hook"
	// MethodPreview has the messages of MethodTool, and does nothing. Only builtin:files is sent it. See [Preview].
	MethodPreview = "preview"
)

// A package calls these methods of the host. The part of a name before the dot is the binding that
// serves it. Their messages are in bindings.proto.
const (
	MethodBindings = "bindings"

	MethodClientTell      = "client.tell"
	MethodClientAsk       = "client.ask"
	MethodClientSubscribe = "client.subscribe"
	MethodClientUpdated   = "client.updated"

	MethodCommandsList = "commands.list"
	MethodCommandsRun  = "commands.run"

	MethodHTTPDo = "http.do"

	MethodMaskMargin  = "mask.margin"
	MethodMaskExcerpt = "mask.excerpt"

	MethodModelComplete = "model.complete"

	MethodNotifySend = "notify.send"

	MethodProgressReport = "progress.report"

	MethodScheduleAdd    = "schedule.add"
	MethodScheduleList   = "schedule.list"
	MethodScheduleCancel = "schedule.cancel"

	MethodSecretsGet = "secrets.get"

	MethodSessionGet = "session.get"
	MethodSessionSet = "session.set"

	MethodStoreGet    = "store.get"
	MethodStoreList   = "store.list"
	MethodStoreSet    = "store.set"
	MethodStoreDelete = "store.delete"
	MethodStoreSwap   = "store.swap"

	MethodTCPDial     = "tcp.dial"
	MethodTCPRead     = "tcp.read"
	MethodTCPWrite    = "tcp.write"
	MethodTCPShutdown = "tcp.shutdown"
	MethodTCPClose    = "tcp.close"

	MethodToolsList = "tools.list"
	MethodToolsCall = "tools.call"

	MethodWorkspaceRoots  = "workspace.roots"
	MethodWorkspaceRead   = "workspace.read"
	MethodWorkspaceList   = "workspace.list"
	MethodWorkspaceWrite  = "workspace.write"
	MethodWorkspaceRemove = "workspace.remove"
)

// The host calls a wrapped server's adapter with these names to reach its resources and its prompts. No real tool's
// name holds a slash.
const (
	ToolResource = "mcp/resource"
	ToolPrompt   = "mcp/prompt"
)

const (
	// WorkspacePart is the most bytes of one file that a message of the workspace binding carries.
	WorkspacePart = 4 << 20
	// WorkspaceAbsent stands for the digest of a file that does not exist.
	WorkspaceAbsent = "absent"
)
