package host

import "github.com/frockhost/frockhost/host/internal/binding/workspace"

func init() { bindingKinds = append(bindingKinds, workspace.Kind) }
