package host

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"github.com/frockhost/frockhost/manifest"
)

// A Builtin is a package that is compiled into the host's own program. A composition names it
// builtin:ID. It runs as every package does, in a confined process: the program, started again.
type Builtin struct {
	// Manifest is the text of the package's frock.json.
	Manifest []byte
	// Runtime, in place of Manifest, makes this the program that runs every package of that kind.
	// Only [manifest.RuntimeJS] needs one.
	Runtime manifest.RuntimeKind
	// Main is the package's main function.
	Main func()
}

// builtinArg, then the index of a builtin, are the arguments of a process that is to be one.
const builtinArg = "__frockhost_builtin"

// The builtins belong to the program and not to a host, since it is the program that gets started again.
var registered atomic.Pointer[[]Builtin]

// Main makes builtins available to every host of this program. Call it first in main: in a process
// that was started to be one of them, it runs that one and exits. Without builtins it is not needed.
func Main(builtins ...Builtin) {
	registered.Store(&builtins)
	if len(os.Args) != 3 || os.Args[1] != builtinArg {
		return
	}
	for i, b := range builtins {
		if os.Args[2] == fmt.Sprint(i) {
			b.Main()
			syscall.Exit(0) // in os.Exit, a race-built program idles for a second
		}
	}
	fmt.Fprintf(os.Stderr, "this program has no builtin %q\n", os.Args[2])
	os.Exit(2)
}

// A catalog is what this program can be started as.
type catalog struct {
	manifests map[string]*manifest.Manifest // of the packages, by id
	// The arguments that start each package and each runtime.
	packages map[string][]string
	runtimes map[manifest.RuntimeKind][]string
}

func loadBuiltins() (*catalog, error) {
	c := &catalog{map[string]*manifest.Manifest{}, map[string][]string{}, map[manifest.RuntimeKind][]string{}}
	all := registered.Load()
	if all == nil {
		return c, nil
	}
	for i, b := range *all {
		if err := c.add(b, i); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *catalog) add(b Builtin, index int) error {
	args := []string{builtinArg, fmt.Sprint(index)}
	if b.Runtime != "" {
		if b.Manifest != nil {
			return fmt.Errorf("builtin %d has both a Manifest and a Runtime", index+1)
		}
		if c.runtimes[b.Runtime] != nil {
			return fmt.Errorf("host.Main was given two runtimes for the kind %q", b.Runtime)
		}
		c.runtimes[b.Runtime] = args
		return nil
	}
	m, err := manifest.Parse(fmt.Sprintf("builtin %d", index+1), b.Manifest)
	if err != nil {
		return err
	}
	if c.manifests[m.ID] != nil {
		return fmt.Errorf("host.Main was given two builtins named %q", m.ID)
	}
	c.manifests[m.ID], c.packages[m.ID] = m, args
	return nil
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
