package doctor

import (
	"os/exec"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/tree"
	"github.com/frockhost/frockhost/manifest"
)

// checkServers looks for the interpreter of each wrapped server.
func (r *Report) checkServers(file *composition.File) {
	for _, member := range file.Members() {
		if member.Builtin != "" {
			continue
		}
		m, err := manifest.Load(member.Dir)
		if err != nil {
			continue
		}
		interpreter := tree.Interpreter(m.Runtime.Command, member.Dir)
		if interpreter == "" {
			continue
		}
		if path, err := exec.LookPath(interpreter); err != nil {
			r.add("server "+m.ID, Warn, err.Error(), "Install it, or add its folder to the PATH.")
		} else {
			r.add("server "+m.ID, OK, "runs with "+path+", which is not pinned")
		}
	}
}
