package binding

import "github.com/frockhost/frockhost/host/internal/secret"

// Masker returns the masker for text that comes from the package.
func (e *Env) Masker() secret.Masker { return e.Vault.For(e.Package.Grants) }
