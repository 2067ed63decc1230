package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/edit"
)

// A Status is what has become of an entry.
type Status string

const (
	Imported  Status = "imported"
	Unchanged Status = "unchanged" // Unchanged means that a package stood for the entry already.
	Skipped   Status = "skipped"
	Withheld  Status = "withheld" // Withheld means that the server needs a yes that it did not get.
	Failed    Status = "failed"
)

var errDisabled = errors.New("it is turned off in the client")

// A Result says what has become of one entry.
type Result struct {
	Name   string `json:"name"`
	Line   int    `json:"line"`
	Status Status `json:"status"`
	// Reason says why the entry was not imported. After a failure it may have several lines.
	Reason string `json:"reason,omitempty"`
	// ID is that of the entry's package, if it has one. The next three fields are set for a new package.
	ID      string   `json:"id,omitempty"`
	Version string   `json:"version,omitempty"`
	Prefix  string   `json:"prefix,omitempty"`
	Tools   []string `json:"tools,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Lack
	// Command, for a server that was not imported for want of a yes, holds the arguments of frockhost that add it with all it wants.
	Command []string `json:"command,omitempty"`
	// Unset lists the variables that the user still has to set.
	Unset []Variable `json:"unset,omitempty"`

	source string // source is that of the package which stands for the entry, or "".
}

// A Variable is an environment variable that a secret is read from.
type Variable struct {
	Name string `json:"name"`
	// Literal is true if the client's file spells out the value. Input and EnvFile name where VS Code gets it otherwise.
	Literal bool   `json:"literal,omitempty"`
	Input   string `json:"input,omitempty"`
	EnvFile string `json:"envFile,omitempty"`
}

// An Asker puts questions to the user.
type Asker interface {
	// Allows asks whether the server with that name may have a wish, which completes "the server wants to".
	Allows(ctx context.Context, server, wish string) (bool, error)
}

// A job is an entry on its way into the composition.
type job struct {
	*plan
	result *Result
	// refused holds the questions that got no yes.
	refused []question
}

// Import adds the servers of a client's file. It asks all its questions first, and with no asker the answers are no. A
// server's failure is in its result. After an error, the results are those of the entries that were dealt with.
func (p Project) Import(ctx context.Context, file *clientconfig.File, asker Asker) ([]Result, error) {
	s, err := p.survey(file)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(file.Entries))
	var jobs []*job
	for i, e := range file.Entries {
		results[i] = Result{Name: e.Name, Line: e.Line}
		j := newJob(s.judge(e), &results[i])
		if j == nil {
			continue
		}
		if err := j.consult(ctx, asker); err != nil {
			return nil, err
		}
		if j.result.Status != Withheld {
			jobs = append(jobs, j)
		}
	}
	requests := make([]manage.Request, len(jobs))
	for i, j := range jobs {
		requests[i] = j.request
	}
	p.AddAll(ctx, requests, func(i int, outcome *manage.Outcome, err error) { jobs[i].record(outcome, err) })
	results = slices.DeleteFunc(results, func(r Result) bool { return r.Status == "" })
	// Each server that is added may move the lines of the others, so the remedies come last.
	saved, err := edit.Open(p.File)
	for i := 0; err == nil && i < len(results); i++ {
		results[i].findRemedy(saved, results[i].source)
	}
	return results, cmp.Or(context.Cause(ctx), err)
}

// newJob returns nil, and completes the result, for an entry that needs no adding.
func newJob(s standing, r *Result) *job {
	switch {
	case s.skip != nil:
		r.Status, r.Reason = Skipped, s.skip.Error()
	case s.differs != "":
		r.Status, r.ID, r.Reason = Skipped, s.request.ID, s.describeDifference()
	case s.listed != nil:
		r.Status, r.ID, r.Lack, r.source = Unchanged, s.request.ID, lackOf(s.ungranted()), s.listed.Source
	default:
		return &job{plan: s.plan, result: r}
	}
	return nil
}

func (s standing) describeDifference() string {
	return fmt.Sprintf("the package %s runs the same server with %s; edit that, or remove it and import again", s.request.ID, s.differs)
}

// consult asks the plan's questions, and puts what the user allows into the request.
func (j *job) consult(ctx context.Context, asker Asker) (err error) {
	for _, q := range j.questions {
		allowed := false
		if asker != nil && j.result.Status != Withheld {
			allowed, err = asker.Allows(ctx, j.entry.Name, q.wish)
		}
		switch {
		case err != nil:
			return err
		case allowed:
			j.request.Needs = joined(j.request.Needs, q.grant)
			j.notef("as you allowed, it may %s", q.wish)
			continue
		case q.essential && j.result.Status != Withheld:
			j.result.Status, j.result.Reason = Withheld, "it needs your yes to "+q.wish
		}
		j.refused = append(j.refused, q)
	}
	j.result.Lack = lackOf(j.refused)
	if j.result.Status == Withheld {
		j.result.Command = j.command()
	}
	return nil
}

func joined(a, b edit.Needs) edit.Needs {
	a.Read, a.Write, a.HTTP, a.TCP = slices.Concat(a.Read, b.Read), slices.Concat(a.Write, b.Write), slices.Concat(a.HTTP, b.HTTP), slices.Concat(a.TCP, b.TCP)
	a.Read = slices.DeleteFunc(a.Read, func(dir string) bool { return slices.Contains(a.Write, dir) })
	return a
}

func (j *job) record(o *manage.Outcome, err error) {
	r := j.result
	if err != nil {
		r.Status, r.Reason = Failed, describe(err)
		if len(j.refused) > 0 {
			r.Command = j.command()
		}
		return
	}
	r.Status, r.ID, r.Version, r.Prefix, r.Tools, r.Notes = Imported, o.ID, o.Version, o.Prefix, o.Tools, slices.Concat(j.leftOut, j.notes, o.Notes)
	r.source = o.Source
	// Nearly every server has this note, which would bury the others. Verify gives it too.
	r.Notes = slices.DeleteFunc(r.Notes, func(note string) bool { return strings.HasPrefix(note, "its interpreter, ") })
	for _, dir := range o.Folders {
		r.Notes = append(r.Notes, "the folder "+j.spell(dir)+" did not exist, and has been made")
	}
	if len(o.LoginHosts) > 0 {
		r.Notes = append(r.Notes, "for its login, it may also reach "+strings.Join(o.LoginHosts, ", "))
	}
	for _, w := range o.Warnings {
		r.Notes = append(r.Notes, w.Message)
	}
	for _, s := range j.request.Secrets {
		if origin := j.origins[s.Name]; os.Getenv(s.Variable) == "" {
			r.Unset = append(r.Unset, Variable{s.Variable, s.Value != "" && origin.file == "", origin.input, j.spell(origin.file)})
		}
	}
}

// describe returns all that an error has to say. A failure to mount keeps the server's own words out of its message.
func describe(err error) string {
	mount, ok := errors.AsType[*host.MountError](err)
	if !ok {
		return err.Error()
	}
	var lines []string
	for _, f := range mount.Failures {
		lines = append(append(lines, f.Message), f.Diagnostics...)
	}
	return strings.Join(lines, "\n")
}
