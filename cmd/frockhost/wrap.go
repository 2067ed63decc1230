package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/manifest"
)

var assignment = regexp.MustCompile(`^([A-Za-z_]\w*)=`)

func (a *app) wrapCommand() *cobra.Command {
	var (
		server    scaffold.Server
		needs     = scaffold.Needs{Env: map[string]string{}}
		variables []string
	)
	cmd := &cobra.Command{
		Use:   "wrap DIR --id ID [flags] -- COMMAND...",
		Short: "Make a package of an installed MCP server",
		Long: `Wrap starts the MCP server that is installed in DIR, confined, and writes its tools
into DIR/frock.json. Paths in COMMAND are relative to DIR. It then prints the
lines that add the server to the composition.

While it lists its tools the server can write to no folder and reach no host.
After an upgrade, "frockhost wrap DIR" is enough: it keeps your edits, and starts
the server as the composition does.`,
		Example: `  frockhost wrap ./servers/fs --id fs --arg ./notes --read ./notes -- \
    node node_modules/@modelcontextprotocol/server-filesystem/dist/index.js`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			} else if len(args) > 1 {
				return errors.New("put -- before the server's command")
			}
			return operands("DIR")(cmd, args)
		},
		ValidArgsFunction: completeFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			if server.ID != "" && !manifest.ValidID(server.ID) {
				return usagef("--id %q: use up to 64 lower-case letters, digits and hyphens, starting with a letter", server.ID)
			}
			for _, v := range variables {
				m := assignment.FindStringSubmatch(v)
				if m == nil {
					return usagef("--env takes NAME=VALUE")
				}
				needs.Env[m[1]] = v[len(m[0]):]
			}
			server.Dir, server.Command, server.Permissions = args[0], args[1:], needs.Permissions()
			return a.wrap(cmd.Context(), server, needs)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&server.ID, "id", "", "the package's `id`")
	flags.StringArrayVar(&needs.Args, "arg", nil, "an `argument` that belongs in the composition, not in the manifest; may be repeated, like the next four")
	flags.StringArrayVar(&variables, "env", nil, "a variable, as `NAME=VALUE`; the value may hold ${secret:NAME}")
	flags.StringArrayVar(&needs.Read, "read", nil, "a `folder` that the server is to read")
	flags.StringArrayVar(&needs.Write, "write", nil, "a `folder` that the server is to write")
	flags.StringArrayVar(&needs.Hosts, "http", nil, "a `host` that the server is to reach")
	return cmd
}

type wrapResult struct {
	Path    string   `json:"path"`
	ID      string   `json:"id"`
	Version string   `json:"version"`
	Tools   []string `json:"tools"`
	// Differences compare the server's tools with those of its previous manifest.
	Differences []difference `json:"differences"`
	// Entry is the YAML to add under "packages:" in the composition. It is empty if the server is already listed.
	Entry string `json:"entry,omitempty"`
}

func (a *app) wrap(ctx context.Context, server scaffold.Server, needs scaffold.Needs) error {
	if info, err := os.Stat(server.Dir); err != nil || !info.IsDir() {
		return usagef("%s is not a folder; install the server in one first", server.Dir)
	}
	path := filepath.Join(server.Dir, manifest.FileName)
	document, err := server.Draft()
	if errors.Is(err, scaffold.ErrIncomplete) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	draft, err := manifest.Parse("the new "+manifest.FileName, document)
	if err != nil {
		return err
	}

	trial, listed, err := a.serverToDescribe(server.Dir, draft)
	if err != nil {
		return err
	}
	if needs.Args != nil {
		trial.Args = needs.Args
	}
	maps.Copy(trial.Env, needs.Env)
	for _, dir := range slices.Concat(needs.Read, needs.Write) {
		trial.Workspace = append(trial.Workspace, composition.WorkspaceGrant{Path: dir})
	}
	reported, err := host.DescribeServer(ctx, a.File, trial, a.hostOptions())
	if mount, ok := errors.AsType[*host.MountError](err); ok {
		for i := range mount.Failures {
			if f := &mount.Failures[i]; f.Phase != host.PhaseResolve {
				f.Diagnostics = append(f.Diagnostics, "If it needs arguments, variables or folders in order to start, give them with --arg, --env and --read.")
			}
		}
	}
	if err != nil {
		return err
	}
	if len(reported.Tools) == 0 && !reported.MCP.HasContent() {
		return fmt.Errorf("the server in %s offers no tool, prompt or resource that can be used", server.Dir)
	}
	document, err = manifest.Update(document, reported)
	if err == nil {
		err = writeManifest(path, document)
	}
	if err != nil {
		return fmt.Errorf("%s is not written: %w", path, err)
	}

	result := wrapResult{Path: path, ID: draft.ID, Version: draft.Version, Differences: []difference{}}
	if len(draft.Tools) > 0 {
		for _, m := range draft.Compare(reported) {
			result.Differences = append(result.Differences, difference(m))
		}
	}
	if !listed {
		result.Entry = strings.Join(needs.Entry(server.Dir, a.File), "\n")
	}
	a.printWrapped(result, reported.Tools)
	return nil
}

// serverToDescribe returns the settings with which to start the server in dir and list its tools. If the composition lists
// the server, they include that entry's arguments, variables and folders.
func (a *app) serverToDescribe(dir string, m *manifest.Manifest) (trial host.WrappedServer, listed bool, err error) {
	trial = host.WrappedServer{Dir: dir, Manifest: m, Env: map[string]string{}}
	file, err := composition.Load(a.File)
	if errors.Is(err, fs.ErrNotExist) {
		return trial, false, nil
	} else if err != nil {
		return trial, false, err
	}
	folder, err := os.Stat(dir)
	if err != nil {
		return trial, false, err
	}
	for _, member := range file.Members() {
		if info, err := os.Stat(member.Dir); err == nil && os.SameFile(info, folder) {
			trial.Args, trial.Workspace = member.Args, member.Grants.Workspace
			maps.Copy(trial.Env, member.Grants.Env)
			return trial, true, nil
		}
	}
	return trial, false, nil
}

func writeManifest(path string, document []byte) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(path, document, 0o644) // A manifest is a source file, which anyone may read.
	}
	return hostfs.WriteAtomic(path, document)
}

func (a *app) printWrapped(r wrapResult, tools []manifest.Tool) {
	var lines []string
	for _, t := range tools {
		line := "tool " + t.Name
		if t.ReadOnly {
			line += " (read-only, it says)"
		}
		r.Tools, lines = append(r.Tools, t.Name), append(lines, line)
	}
	if a.JSON {
		a.stdout.JSON(r)
		return
	}
	a.stdout.Entry(fmt.Sprintf("wrote %s: %s %s, with %s", r.Path, r.ID, r.Version, countOf(len(tools), "tool")), lines...)
	for _, d := range r.Differences {
		a.stdout.Entry("changed since it was last wrapped:", d.Diagnostics...)
	}
	if r.Entry != "" {
		a.stdout.Entry(fmt.Sprintf("Add under packages: in %s", a.File), strings.Split(r.Entry, "\n")...)
	}
	a.next("review "+r.Path+" and pin it", a.commandLine("lock"))
}
