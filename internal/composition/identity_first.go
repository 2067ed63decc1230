package composition

import (
	"cmp"

	"github.com/frockhost/frockhost/manifest"
)

// firstBuiltins holds the digest of each builtin's manifest in release 0.1.0.
var firstBuiltins = map[string]manifest.Digest{
	"code":    "sha256:1261fc1b8cf2af562e57ba8c9fbbcc37804932efd733f8581a57cc90061d030f",
	"command": "sha256:3589432e7f108ba38350425bb38860862642b78bb3fb472ae08308b2ed37c6ff",
	"fetch":   "sha256:69a7f7691f5a1711f02db8219cfd90dae589a2b2d4962fa2f5da6821e6bcab54",
	"files":   "sha256:bfabd7cc390970944e8a53a20507a540b5ad3cefd2fb3e8905e32a0bc0adc52b",
}

// FirstReleaseID returns the id that release 0.1.0 gave to the generation of this file and code. That release's
// locks have no project id, so after a move only this id tells which project a state folder's data belongs to.
func (f *File) FirstReleaseID(code []Code) manifest.Digest {
	p := &planner{file: f, plan: &Plan{}, failed: make(map[string]bool)}
	p.join(code)
	p.order()
	for _, pkg := range p.packages {
		// In 0.1.0 a failed hook was skipped by default, for every event.
		pkg.Hooks.OnFailure = cmp.Or(pkg.Hooks.OnFailure, manifest.Skip)
		pkg.InstanceID = instanceID(pkg, cmp.Or(firstBuiltins[pkg.Builtin], pkg.Manifest.Hash()), f.secrets)
	}
	return generationID(p.packages, p.unresolved, f.policy)
}
