package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/migrate"
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/clientconfig"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Add each server in an MCP client's file",
		Long: `Import reads the MCP file of Claude Code, Claude Desktop, Cursor, VS Code or
Gemini CLI, and adds each server in it that can be pinned and confined. FILE is
not changed, and a credential in it is not written down.

A server may read the folders of the project that its entry names, and reach the
database that it names. For anything more, import asks at the terminal, or else
prints what would grant it. A server that fails, or needs a yes that it does not
get, does not stop the others, and makes the exit code 1.`,
		Example: `  frockhost import .mcp.json
  frockhost connect claude-code`,
		Args: operands("FILE"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return []cobra.Completion{"json", "code-workspace"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.importFile(cmd.Context(), args[0]) },
	}
}

func (a *app) importFile(ctx context.Context, path string) error {
	var (
		asker migrate.Asker
		login host.LoginOptions // With nobody at a terminal, a login would hold up the other servers in vain.
	)
	if t := a.openTerminal(); t != nil {
		defer a.close(t)
		asker, login.Visit = t, a.visit
	}
	project, err := migrate.NewProject(a.project(login))
	if err != nil {
		return err
	}
	file, err := clientconfig.Read(path, project.Root)
	if _, malformed := errors.AsType[*clientconfig.Error](err); malformed {
		return err
	} else if err != nil {
		return usageError{err}
	}
	if len(file.Entries) == 0 {
		return usagef(`%s lists no servers for this project; they belong under "mcpServers", or "servers" for VS Code`, path)
	}
	results, err := project.Import(ctx, file, asker)
	if results != nil {
		a.printImport(file, results)
	}
	isMoved := func(r migrate.Result) bool { return r.Status == migrate.Imported || r.Status == migrate.Unchanged }
	if err == nil && !a.JSON && slices.ContainsFunc(results, isMoved) {
		err = a.printHandover(project, file)
	}
	isUnfinished := func(r migrate.Result) bool { return r.Status == migrate.Failed || r.Status == migrate.Withheld }
	if err == nil && slices.ContainsFunc(results, isUnfinished) {
		return errReported
	}
	return err
}

// Allows implements [migrate.Asker].
func (t *terminal) Allows(ctx context.Context, server, wish string) (bool, error) {
	d, err := t.begin(ctx)
	if err != nil {
		return false, err
	}
	defer d.end()
	d.out.Linef("The server %q wants to %s.", server, wish)
	allowed, err := d.confirm(ctx, "Allow this? [y/N] ")
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return allowed, err
}

func (a *app) printImport(file *clientconfig.File, results []migrate.Result) {
	if a.JSON {
		a.stdout.JSON(struct {
			File    string           `json:"file"`
			Servers []migrate.Result `json:"servers"`
		}{file.Path, results})
		return
	}
	var lacking []shortfall
	width := len("SERVER")
	for _, r := range results {
		if details := a.importDetails(file, r); len(details) > 0 {
			a.stdout.Entry(r.Name+":", details...)
		}
		width = max(width, min(utf8.RuneCountInString(r.Name), 32))
		lacking = append(lacking, shortfall{r.ID, r.Lack})
	}
	a.printRemedies(lacking)
	a.stdout.Linef("%-*s  %-9s  %s", width, "SERVER", "OUTCOME", "DETAILS")
	for _, r := range results {
		a.stdout.Linef("%-*s  %-9s  %s", width, r.Name, r.Status, importSummary(r))
	}
}

// printHandover says how to make the client of an imported file start frockhost.
func (a *app) printHandover(project migrate.Project, file *clientconfig.File) error {
	const purpose = "since the client still starts these servers unconfined, put frockhost in their place"
	a.stderr.Linef("A server reaches only the hosts and folders that it is granted. If a call lacks one, its error gives the lines to add.")
	switch {
	case file.Client != nil:
		a.next(purpose, a.commandLine("connect", file.Client.Name))
	case file.IsDesktops():
		handover, err := project.HandOver(file)
		if err != nil {
			return err
		}
		a.printDesktopSteps(handover)
	default:
		clients := clientChoice()
		a.next(purpose, a.commandLine("connect")+", followed by "+clients.List())
	}
	return nil
}

func importSummary(r migrate.Result) string {
	switch r.Status {
	case migrate.Imported:
		summary := fmt.Sprintf("%s %s, with %s", r.ID, r.Version, countOf(len(r.Tools), "tool"))
		if r.Prefix != "" {
			summary += " under the prefix " + r.Prefix
		}
		for _, v := range r.Unset {
			summary += "; set $" + v.Name
		}
		if len(r.Wants) > 0 {
			summary += "; lacks " + countOf(len(r.Wants), "grant")
		}
		return summary
	case migrate.Unchanged:
		return "it is the package " + r.ID + " already"
	}
	first, _, _ := strings.Cut(r.Reason, "\n")
	return first
}

func (a *app) importDetails(file *clientconfig.File, r migrate.Result) (lines []string) {
	if r.Status == migrate.Failed {
		lines = strings.Split(r.Reason, "\n")
	}
	lines = append(lines, r.Notes...)
	for _, v := range r.Unset {
		lines = append(lines, adviceToSet(v, fmt.Sprintf("%s, in the entry at line %d", file.Path, r.Line)))
	}
	if r.ID != "" {
		return lines
	}
	if len(r.Wants) > 0 {
		lines = append(append(lines, wantLines(r.Lack)...), "to allow that, import it at a terminal")
	}
	if r.Command != nil {
		lines = append(lines, "or run: "+a.commandLine(r.Command...))
	}
	return lines
}

// adviceToSet tells the user to set a variable. place is where its value can be found, if that was a literal.
func adviceToSet(v migrate.Variable, place string) string {
	switch {
	case v.Literal:
		return fmt.Sprintf("a credential is not written down: set $%s to it, wherever you start the client. Its value is in %s", v.Name, place)
	case v.Input != "":
		return fmt.Sprintf("$%s stands for the input %s: VS Code will ask for it, and elsewhere you set it", v.Name, v.Input)
	case v.EnvFile != "":
		return fmt.Sprintf("set $%s, unless the client starts frockhost with the envFile %s", v.Name, v.EnvFile)
	}
	return fmt.Sprintf("set $%s, wherever you start the client", v.Name)
}

func wantLines(l migrate.Lack) (lines []string) {
	for _, wish := range l.Wants {
		lines = append(lines, "it wants to "+wish)
	}
	return lines
}

// A shortfall is what the package with that id lacks.
type shortfall struct {
	id string
	migrate.Lack
}

// printRemedies prints the lines that would grant what each package lacks, with no margin, so that they can be pasted.
// It works upwards through the composition, so the lines' numbers hold whichever of them the user takes.
func (a *app) printRemedies(all []shortfall) {
	all = slices.DeleteFunc(all, func(s shortfall) bool { return s.Remedy == nil })
	line := func(s shortfall) int {
		if len(s.Remedy.Edits) == 0 {
			return 0
		}
		return s.Remedy.Edits[0].After
	}
	slices.SortStableFunc(all, func(s, t shortfall) int { return line(t) - line(s) })
	for _, s := range all {
		for _, wish := range s.Wants {
			a.stdout.Linef("%s wants to %s", s.id, wish)
		}
		a.stdout.Block(strings.Join(s.Remedy.Lines(false), "\n"))
	}
}
