package host

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/text"
)

// A Phase is a stage of mounting a package. Later releases may add phases.
type Phase string

// The phases, in order.
const (
	// PhaseResolve checks the code against the lock, and the package against the composition.
	PhaseResolve Phase = "resolve"
	// PhaseMount starts the process and completes the handshake.
	PhaseMount Phase = "mount"
	// PhaseHealth checks what the process reports against its manifest.
	PhaseHealth Phase = "health"
)

// A Failure is one reason why a package did not mount. Its text may come from the package.
type Failure struct {
	// Package is the package's id, or its source if no manifest could be read.
	Package string `json:"package"`
	Version string `json:"version,omitempty"`
	Source  string `json:"source"`
	Phase   Phase  `json:"phase"`
	Message string `json:"message"`
	// Diagnostics give the details and then the remedy, a line each.
	Diagnostics []string `json:"diagnostics"`

	machine bool // it says nothing about the package
}

// String describes the failure on one or more lines that are safe for a terminal.
func (f Failure) String() string {
	name := strings.TrimSpace(f.Package + " " + f.Version)
	return block(fmt.Sprintf("FAIL %s (%s): %s", name, f.Phase, f.Message), f.Diagnostics)
}

// A Warning is something that works but deserves a look.
type Warning struct {
	// Package is empty if the warning is about no one package.
	Package     string   `json:"package,omitempty"`
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics,omitempty"`
}

// String describes the warning on one or more lines that are safe for a terminal.
func (w Warning) String() string {
	if w.Package == "" {
		return block("warning: "+w.Message, w.Diagnostics)
	}
	return block(fmt.Sprintf("warning: %s: %s", w.Package, w.Message), w.Diagnostics)
}

func block(head string, details []string) string {
	lines := []string{text.Line(head)}
	for _, d := range details {
		lines = append(lines, "  "+text.Line(d))
	}
	return strings.Join(lines, "\n")
}

// A MountError lists every failure of a composition that did not mount.
type MountError struct {
	Failures []Failure
}

func (e *MountError) Error() string {
	blocks := make([]string, len(e.Failures))
	for i, f := range e.Failures {
		blocks[i] = f.String()
	}
	return strings.Join(blocks, "\n")
}

// An identity names a package as well as is known.
type identity struct{ id, version, source string }

func identityOf(p *composition.Package) identity {
	return identity{p.Manifest.ID, p.Manifest.Version, p.Source}
}

// failures returns what err says of the package. An error that names no phase is one of resolving.
func (who identity) failures(err error) []Failure {
	failure := func(phase Phase, message string, diagnostics []string) Failure {
		return Failure{
			Package: cmp.Or(who.id, who.source), Version: who.version, Source: who.source,
			Phase: phase, Message: message, Diagnostics: append([]string{}, diagnostics...),
		}
	}
	if mount, ok := errors.AsType[*instance.MountError](err); ok {
		var all []Failure
		for _, f := range mount.Faults {
			all = append(all, failure(Phase(mount.Phase), f.Message, f.Diagnostics))
			all[len(all)-1].machine = mount.Machine
		}
		return all
	}
	if p, ok := errors.AsType[*composition.Problem](err); ok {
		who.id = cmp.Or(who.id, p.ID)
		return []Failure{failure(PhaseResolve, p.Message, p.Diagnostics)}
	}
	return []Failure{failure(PhaseResolve, err.Error(), nil)}
}

func warningOf(p composition.Problem) Warning {
	return Warning{Package: cmp.Or(p.ID, p.Source), Message: p.Message, Diagnostics: p.Diagnostics}
}
