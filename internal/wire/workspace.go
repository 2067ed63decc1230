package wire

// The methods of the workspace binding.
const (
	MethodWorkspaceRoots  = "workspace.roots"
	MethodWorkspaceRead   = "workspace.read"
	MethodWorkspaceList   = "workspace.list"
	MethodWorkspaceWrite  = "workspace.write"
	MethodWorkspaceRemove = "workspace.remove"
)

const (
	// WorkspacePart is the most of one file that a message carries.
	WorkspacePart = 4 << 20
	// WorkspaceAbsent is the digest of a file that does not exist.
	WorkspaceAbsent = "absent"
)
