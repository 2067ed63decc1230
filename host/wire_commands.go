package host

import "github.com/frockhost/frockhost/host/internal/binding/commands"

func init() { bindingKinds = append(bindingKinds, commands.Kind) }
