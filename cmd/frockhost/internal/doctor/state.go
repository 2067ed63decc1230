package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/statedir"
)

// checkState reads the whole database and tries a write, if there is a state folder. It makes none.
func (r *Report) checkState(ctx context.Context, file *composition.File, opts *host.Options) {
	dir := opts.StateDir
	if dir == "" {
		dir = filepath.Join(file.Dir(), statedir.DefaultName)
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		r.add("state", OK, dir+" is made on first use")
		return
	}
	state, err := host.OpenState(file.Path(), opts)
	if err != nil {
		r.add("state", Fail, err.Error())
		return
	}
	defer state.Close() // the probe has shown whether the store can be written

	damage, err := state.Check(ctx)
	if err != nil {
		r.add("state", Fail, err.Error())
		return
	}
	if len(damage) > 0 {
		var lines []string
		for _, d := range damage {
			lines = append(lines, d.String())
		}
		r.add("state", Fail, dir+" is damaged", append(lines, "Run: frockhost state repair")...)
		return
	}
	if problem := state.Probe(); problem.Kind != "" {
		r.add("state", Fail, dir+" is "+problem.Kind, problem.Message)
		return
	}
	r.add("state", OK, dir)
}
