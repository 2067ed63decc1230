package workspace

import (
	"path/filepath"
	"strconv"

	"github.com/frockhost/frockhost/host/internal/advice"
	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/internal/wire"
)

// wanted returns the path of a refused request, if a grant could lift the refusal. That is so for a write to a folder
// that is granted for reading, and for an absolute path outside the granted folders. Every other refusal explains itself.
func wanted(env *binding.Env, use *binding.Use) (advice.Refusal, bool) {
	r, ok := requested(use)
	if isolation := use.Call.Isolation; !ok || isolation.ReadOnly || isolation.Tree != nil {
		return r, false
	}
	grants := (&service{env: env}).roots(use.Call.Isolation, nil)
	name, n := (&view{grants: grants}).relative(r.Path), 1
	if filepath.IsAbs(name) {
		return r, true
	}
	if m := rootName.FindStringSubmatch(name); m != nil {
		name = name[len(m[0]):]
		n, _ = strconv.Atoi(m[1])
	}
	if !r.Write || n < 1 || n > len(grants) || grants[n-1].Write || !filepath.IsLocal(name) {
		return r, false
	}
	r.Path = filepath.Join(grants[n-1].Path, name)
	return r, true
}

// requested returns the path of a request as the package gave it.
func requested(use *binding.Use) (advice.Refusal, bool) {
	switch use.Op {
	case "read":
		var req wire.WorkspaceRead
		if use.Decode(&req) == nil && len(req.GetPaths()) > 0 {
			return advice.Refusal{Path: string(req.GetPaths()[0]), Shape: advice.File}, true
		}
	case "list":
		var req wire.WorkspaceList
		err := use.Decode(&req)
		return advice.Refusal{Path: string(req.GetPath())}, err == nil
	case "write", "remove":
		var req wire.WorkspaceChange
		err := use.Decode(&req)
		return advice.Refusal{Path: string(req.GetPath()), Shape: advice.File, Write: true}, err == nil
	}
	return advice.Refusal{}, false
}
