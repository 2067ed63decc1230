// Package failure describes what goes wrong with a package: a [Failure] to mount, a [CallError] for a
// call that got no answer, and a [Warning] about something that still works.
package failure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/process"
	"github.com/frockhost/frockhost/internal/text"
)

// A Phase is a stage of mounting a package.
type Phase string

// The phases, in order.
const (
	Resolve Phase = "resolve"
	Mount   Phase = "mount"
	Health  Phase = "health"
)

// MaxMessage is the most that is stored of a failure's message, in bytes.
const MaxMessage = 2048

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

	machine   bool // The cause lies with this machine, which could not have started any package.
	temporary bool // The cause can go away with no change to the package or its settings.
}

// String describes the failure on one or more lines that are safe for a terminal.
func (f Failure) String() string {
	name := strings.TrimSpace(f.Package + " " + f.Version)
	return Indent(fmt.Sprintf("FAIL %s (%s): %s", name, f.Phase, f.Message), f.Diagnostics)
}

// A List holds the failures of one mount. It is empty if the mount succeeded.
type List []Failure

// Blames reports whether any failure is that of the package with this source.
func (l List) Blames(source string) bool {
	return slices.ContainsFunc(l, func(f Failure) bool { return f.Source == source })
}

// BlamesMachine reports whether any failure was caused by this machine, and not by a package.
func (l List) BlamesMachine() bool {
	return slices.ContainsFunc(l, func(f Failure) bool { return f.machine })
}

// MarkTemporary returns a copy of l whose failures are put down to something that can be mended with no change to
// the package, such as a missing secret or an unreachable server. A host tries such a package again, and does not
// count the failures toward a quarantine.
func (l List) MarkTemporary() List {
	marked := slices.Clone(l)
	for i := range marked {
		marked[i].temporary = true
	}
	return marked
}

// Lasting returns the failures that trying again would only repeat.
func (l List) Lasting() List {
	return slices.DeleteFunc(slices.Clone(l), func(f Failure) bool { return f.temporary })
}

// Extended returns l, and then the failures in more of any package that l does not blame.
func (l List) Extended(more List) List {
	return slices.Concat(l, slices.DeleteFunc(slices.Clone(more), func(f Failure) bool { return l.Blames(f.Source) }))
}

// Brief returns the first failure as an error of one line, for a message that already names the package.
func (l List) Brief() error { return fmt.Errorf("%s: %s", l[0].Phase, l[0].Message) }

// Masked returns a copy of l whose text has passed through mask.
func (l List) Masked(mask func(string) string) List {
	masked := slices.Clone(l)
	for i, f := range masked {
		masked[i].Message, masked[i].Diagnostics = mask(f.Message), []string{}
		for _, line := range f.Diagnostics {
			masked[i].Diagnostics = append(masked[i].Diagnostics, mask(line))
		}
	}
	return masked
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

// A Subject names the package that has failed. ID and Version are empty if they are not known.
type Subject struct{ ID, Version, Source string }

// SubjectOf names a package whose manifest has been read.
func SubjectOf(p *composition.Package) Subject {
	return Subject{p.Manifest.ID, p.Manifest.Version, p.Source}
}

// Failed returns a list of one failure.
func (s Subject) Failed(phase Phase, message string, diagnostics ...string) List {
	return List{{
		Package: cmp.Or(s.ID, s.Source), Version: s.Version, Source: s.Source,
		Phase: phase, Message: message, Diagnostics: append([]string{}, diagnostics...),
	}}
}

// FailedWith is like Failed, but takes the message and any diagnostics from err.
func (s Subject) FailedWith(phase Phase, err error) List {
	if start, ok := errors.AsType[*process.StartError](err); ok {
		failures := s.Failed(phase, start.Message, start.Diagnostics...)
		failures[0].machine = start.Machine
		return failures
	}
	if problem, ok := errors.AsType[*composition.Problem](err); ok {
		s.ID = cmp.Or(s.ID, problem.ID)
		return s.Failed(phase, problem.Message, problem.Diagnostics...)
	}
	return s.Failed(phase, err.Error())
}

// A Warning is something that works but deserves a look.
type Warning struct {
	// Package is empty if the warning is not about any one package.
	Package     string   `json:"package,omitempty"`
	Message     string   `json:"message"`
	Diagnostics []string `json:"diagnostics,omitempty"`
}

// String describes the warning on one or more lines that are safe for a terminal.
func (w Warning) String() string {
	if w.Package == "" {
		return Indent("warning: "+w.Message, w.Diagnostics)
	}
	return Indent(fmt.Sprintf("warning: %s: %s", w.Package, w.Message), w.Diagnostics)
}

// Indent returns head with details indented below it, all escaped so as to be safe for a terminal.
func Indent(head string, details []string) string {
	lines := []string{text.Line(head)}
	for _, d := range details {
		lines = append(lines, "  "+text.Line(d))
	}
	return strings.Join(lines, "\n")
}
