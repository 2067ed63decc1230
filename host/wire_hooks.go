package host

import "github.com/frockhost/frockhost/host/internal/binding/model"

func init() { bindingKinds = append(bindingKinds, model.Kind) }
