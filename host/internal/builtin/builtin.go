// Package builtin lists the packages that are compiled into this program. The host starts a builtin by
// starting this program again, with arguments that name the builtin.
package builtin

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/frockhost/frockhost/manifest"
)

// A Builtin is a package, or the runtime of a kind of package. host.Builtin documents its fields.
type Builtin struct {
	Manifest []byte
	Runtime  manifest.RuntimeKind
	Main     func()
}

// marker and then a builtin's index are the arguments of a process that is to run that builtin.
const marker = "__frockhost_builtin"

// registered is global because builtins belong to the program, and not to any one host in it.
var registered atomic.Pointer[[]Builtin]

// Main registers builtins. In a process that was started to run one of them, it runs that one and exits.
func Main(builtins []Builtin) {
	registered.Store(&builtins)
	if len(os.Args) != 3 || os.Args[1] != marker {
		return
	}
	for i, b := range builtins {
		if os.Args[2] == strconv.Itoa(i) {
			b.Main()
			syscall.Exit(0) // os.Exit would make a program built with the race detector idle for a second.
		}
	}
	fmt.Fprintf(os.Stderr, "this program has no builtin %q\n", os.Args[2])
	os.Exit(2)
}

// A Catalog lists what this program can be started as.
type Catalog struct {
	// Manifests holds the manifest of each builtin package, by id.
	Manifests map[string]*manifest.Manifest
	// Packages and Runtimes hold the arguments that start each package and each runtime.
	Packages map[string][]string
	Runtimes map[manifest.RuntimeKind][]string
}

// Load checks the builtins that [Main] was given, and lists them.
func Load() (*Catalog, error) {
	c := &Catalog{map[string]*manifest.Manifest{}, map[string][]string{}, map[manifest.RuntimeKind][]string{}}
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

func (c *Catalog) add(b Builtin, index int) error {
	args := []string{marker, strconv.Itoa(index)}
	if b.Runtime != "" {
		if b.Manifest != nil {
			return fmt.Errorf("builtin %d has both a Manifest and a Runtime", index+1)
		}
		if c.Runtimes[b.Runtime] != nil {
			return fmt.Errorf("host.Main was given two runtimes for the kind %q", b.Runtime)
		}
		c.Runtimes[b.Runtime] = args
		return nil
	}
	m, err := manifest.Parse(fmt.Sprintf("builtin %d", index+1), b.Manifest)
	if err != nil {
		return err
	}
	if c.Manifests[m.ID] != nil {
		return fmt.Errorf("host.Main was given two builtins named %q", m.ID)
	}
	c.Manifests[m.ID], c.Packages[m.ID] = m, args
	return nil
}

// OpenSelf opens the running program, even if an upgrade has since replaced the file at its path.
func OpenSelf() (*os.File, error) {
	if runtime.GOOS == "linux" {
		return os.Open("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}
