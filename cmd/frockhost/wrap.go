package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/edit"
	"github.com/frockhost/frockhost/internal/scaffold"
	"github.com/frockhost/frockhost/manifest"
)

var assignment = regexp.MustCompile(`^([A-Za-z_]\w*)=`)

// clientFeatures holds the values of --allow.
var clientFeatures = []string{string(manifest.PermElicitation), string(manifest.PermSampling), string(manifest.PermRoots)}

func (a *app) wrapCommand() *cobra.Command {
	var (
		server                    scaffold.Server
		needs                     = edit.Needs{Env: map[string]string{}}
		variables, hosts, allowed []string
		add                       bool
		remote                    remoteFlags
	)
	cmd := &cobra.Command{
		Use:   "wrap DIR --id ID [flags] {-- COMMAND... | --url URL}",
		Short: "Make a package of an installed or remote MCP server",
		Long: `Wrap starts the MCP server that is installed in DIR, confined, and writes what it
offers into DIR/frock.json. Paths in COMMAND are relative to DIR. With --add, it
lists the server and its grants in the composition. Otherwise it prints the lines
that do so. With --url it connects to a remote server instead, logs in if need be,
and makes DIR.

While it lists its tools the server can write to no folder, and can reach only the
hosts that it is granted. After an upgrade, "frockhost wrap DIR" is enough: it
keeps your edits, and starts the server as the composition does.`,
		Example: `  frockhost wrap ./servers/fs --id fs --arg ./notes --read ./notes --add -- \
    node node_modules/@modelcontextprotocol/server-filesystem/dist/index.js
  frockhost wrap ./servers/tracker --id tracker --url https://mcp.example.com/mcp --add`,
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
			for _, name := range hosts {
				needs.HTTP = append(needs.HTTP, edit.Endpoint{Host: name})
			}
			for _, name := range allowed {
				if !slices.Contains(clientFeatures, name) {
					return usagef("--allow %q: use one of: %s", name, strings.Join(clientFeatures, ", "))
				}
				needs.Allow = append(needs.Allow, manifest.Permission(name))
			}
			server.Dir, server.Command = args[0], args[1:]
			if err := remote.apply(&server, &needs); err != nil {
				return err
			}
			return a.wrap(cmd.Context(), server, needs, remote.login, add)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&server.ID, "id", "", "the package's `id`")
	flags.StringArrayVar(&needs.Args, "arg", nil, "an `argument` that belongs in the composition, not in the manifest; may be repeated, like the next six")
	flags.StringArrayVar(&variables, "env", nil, "a variable, as `NAME=VALUE`; the value may hold ${secret:NAME}")
	flags.StringArrayVar(&needs.Read, "read", nil, "a `folder` that the server is to read")
	flags.StringArrayVar(&needs.Write, "write", nil, "a `folder` that the server is to write")
	flags.StringArrayVar(&hosts, "http", nil, "a `host` that the server is to reach")
	flags.StringArrayVar(&needs.TCP, "tcp", nil, "an address, as `HOST:PORT`, that the server is to connect to")
	flags.StringSliceVar(&allowed, "allow", nil, "the `name` of something that the server may ask of a client: "+strings.Join(clientFeatures, ", "))
	flags.BoolVar(&add, "add", false, "put the server and its grants into the composition, which is created if need be")
	a.addRemoteFlags(cmd, &remote)
	return cmd
}

// wrap tries the server, and only then writes its manifest and, with add, the composition. A failure changes nothing.
func (a *app) wrap(ctx context.Context, server scaffold.Server, needs edit.Needs, login host.LoginOptions, add bool) (err error) {
	var changes scaffold.Changes
	defer func() {
		if err != nil {
			changes.Undo()
		}
	}()
	if server.URL != "" {
		if err := changes.MakeFolder(server.Dir); err != nil {
			return err
		}
	}
	if info, err := os.Stat(server.Dir); err != nil || !info.IsDir() {
		return usagef("%s is not a folder; install the server in one first", server.Dir)
	}
	server.Permissions = needs.Permissions()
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
	addition, err := planEntry(a.File, server.Dir, needs)
	if errors.Is(err, edit.ErrNeeds) {
		return usageError{err}
	} else if err == nil && add {
		err = addition.checkID(draft.ID)
	}
	if err != nil {
		return err
	}

	if draft.Runtime.IsRemote() {
		addition, err = a.logInToWrap(ctx, server.Dir, draft, addition, &needs, login)
		if err != nil {
			return err
		}
	}
	if err := prepareFolders(&changes, needs); err != nil {
		return err
	}
	reported, err := a.describeServer(ctx, server.Dir, recordingAll(draft), addition)
	if err != nil {
		return withWrapAdvice(err)
	}
	if len(reported.Tools) == 0 && !reported.MCP.HasContent() {
		return fmt.Errorf("the server in %s offers no tool, prompt or resource that can be used", server.Dir)
	}
	path := filepath.Join(server.Dir, manifest.FileName)
	if a.firstVersionSuffices(ctx, server.Dir, document, reported, addition) {
		reported = reported.WithoutMCP()
	}
	document, err = manifest.Update(document, reported)
	if err == nil {
		err = changes.Write(path, document)
	}
	if err != nil {
		return fmt.Errorf("%s is not written: %w", path, err)
	}
	if add {
		if err := addition.Save(); err != nil {
			return err
		}
	}

	result := newWrapResult(path, draft, reported)
	if add {
		result.Added = len(addition.Edits()) > 0
	} else {
		result.Edits = addition.Edits()
	}
	if !add && !addition.Listed {
		result.Entry = strings.Join(addition.Entry(edit.Package{Source: addition.SourceOf(server.Dir), Needs: needs}), "\n")
	}
	a.printWrapped(result, reported, addition)
	return nil
}

// A plannedEntry is a draft of the composition in which a server is listed, with its needs.
type plannedEntry struct {
	*edit.Document
	Member composition.Member // Member is the server's entry as it will be.
	Listed bool               // Listed is true if the saved composition lists the server already.
}

func planEntry(file, dir string, needs edit.Needs) (*plannedEntry, error) {
	doc, err := edit.Open(file)
	if err != nil {
		return nil, err
	}
	m, listed := doc.InFolder(dir)
	if listed {
		m, err = doc.Grant(m.Source, needs)
	} else {
		m, err = doc.Add(edit.Package{Source: doc.SourceOf(dir), Needs: needs})
	}
	return &plannedEntry{doc, m, listed}, err
}

// checkID refuses an id that another package has.
func (e *plannedEntry) checkID(id string) error {
	if other, ok := scaffold.WithID(e.File(), id, e.Member.Source); ok {
		return fmt.Errorf("%s: %s already has the id %q; choose another with --id", other.Position, other.Source, id)
	}
	return nil
}

// recordingAll returns m, or a copy that has the field "mcp". A server whose manifest lacks it is asked only for tools.
func recordingAll(m *manifest.Manifest) *manifest.Manifest {
	if m.MCP != nil {
		return m
	}
	all := *m
	all.MCP = &manifest.Server{}
	return &all
}

// firstVersionSuffices reports whether the server loses nothing in a manifest of schemaVersion 1, which older hosts
// read too. The host speaks less of MCP under such a manifest, and tells of no roots, so the server is tried that way.
func (a *app) firstVersionSuffices(ctx context.Context, dir string, document []byte, reported *manifest.Report, addition *plannedEntry) bool {
	if !reported.IsPlain() || len(reported.Warnings) > 0 {
		return false
	}
	document, err := manifest.Update(document, reported.WithoutMCP())
	if err != nil {
		return false
	}
	m, err := manifest.Parse(manifest.FileName, document)
	if err != nil || m.SchemaVersion != 1 ||
		slices.Contains(m.Permissions, manifest.PermWorkspaceRead) || slices.Contains(m.Permissions, manifest.PermWorkspaceWrite) {
		return false
	}
	again, err := a.describeServer(ctx, dir, m, addition)
	return err == nil && len(m.Compare(again)) == 0
}

// prepareFolders makes the folders that the server is to write, and checks that those which it is to read exist.
func prepareFolders(changes *scaffold.Changes, needs edit.Needs) error {
	for _, dir := range needs.Write {
		if err := changes.MakeFolder(dir); err != nil {
			return usagef("--write %s: %v", dir, err)
		}
	}
	for _, dir := range needs.Read {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return usagef("--read %s: name a folder that exists", dir)
		}
	}
	return nil
}

// describeServer starts the server in dir with the settings that its entry has once the addition is made, and returns
// what it offers.
func (a *app) describeServer(ctx context.Context, dir string, m *manifest.Manifest, addition *plannedEntry) (*manifest.Report, error) {
	g := addition.Member.Grants
	reported, err := host.DescribeServer(ctx, a.File, host.WrappedServer{
		Dir: dir, Manifest: m, Args: addition.Member.Args, Env: g.Env, Workspace: g.Workspace, HTTP: g.HTTP, TCP: g.TCP, Composition: addition.Text(),
	}, a.hostOptions())
	if err != nil {
		return nil, err
	}
	for _, message := range reported.Warnings {
		a.warn(host.Warning{Package: m.ID, Message: message})
	}
	return reported, nil
}

// withWrapAdvice names the flags that may help a server that did not start.
func withWrapAdvice(err error) error {
	if mount, ok := errors.AsType[*host.MountError](err); ok {
		for i := range mount.Failures {
			if f := &mount.Failures[i]; f.Phase != host.PhaseResolve {
				f.Diagnostics = append(f.Diagnostics,
					"If it needs arguments, variables, folders or a network in order to start, give them with --arg, --env, --read, --http and --tcp.")
			}
		}
	}
	return err
}
