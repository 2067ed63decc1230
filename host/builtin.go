package host

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/frockhost/frockhost/manifest"
)

// A Builtin is a package that is compiled into the host's own program. A composition names it
// builtin:ID. It runs as every package does, in a confined process: the program, started again.
type Builtin struct {
	// Manifest is the text of the package's frock.json.
	Manifest []byte
	// Main is the package's main function.
	Main func()
}

// builtinArg, then the index of a builtin, are the arguments of a process that is to be one.
const builtinArg = "__frockhost_builtin"

// builtins belong to the program and not to a host, since it is the program that gets started again.
var builtins atomic.Pointer[[]Builtin]

// Main makes builtins available to every host of this program. Call it first in main: in a process
// that was started to be one of them, it runs that one and exits. Without builtins it is not needed.
func Main(all ...Builtin) {
	builtins.Store(&all)
	if len(os.Args) != 3 || os.Args[1] != builtinArg {
		return
	}
	for i, b := range all {
		if os.Args[2] == fmt.Sprint(i) {
			b.Main()
			os.Exit(0)
		}
	}
	fmt.Fprintf(os.Stderr, "this program has no builtin %q\n", os.Args[2])
	os.Exit(2)
}

// loadBuiltins returns, by id, each builtin's manifest and the arguments that start it.
func loadBuiltins() (map[string]*manifest.Manifest, map[string][]string, error) {
	manifests, args := map[string]*manifest.Manifest{}, map[string][]string{}
	all := builtins.Load()
	if all == nil {
		return manifests, args, nil
	}
	for i, b := range *all {
		m, err := manifest.Parse(fmt.Sprintf("builtin %d", i+1), b.Manifest)
		if err != nil {
			return nil, nil, err
		}
		if manifests[m.ID] != nil {
			return nil, nil, fmt.Errorf("host.Main was given two builtins named %q", m.ID)
		}
		manifests[m.ID], args[m.ID] = m, []string{builtinArg, fmt.Sprint(i)}
	}
	return manifests, args, nil
}

// openSelf opens the running program, even if an upgrade has since replaced the file at its path.
func openSelf() (*os.File, error) {
	if runtime.GOOS == "linux" {
		return os.Open("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}
