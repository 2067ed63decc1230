package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/install"
)

func (a *app) addCommand() *cobra.Command {
	var request manage.Request
	var options install.Spec
	var config string
	given := settingsFlags{allowable: slices.Concat(pluginFeatures, clientFeatures)}
	cmd := &cobra.Command{
		Use:   "add SOURCE [flags] [-- ARG...]",
		Short: "Add a package or an MCP server, and pin it",
		Long: `Add fetches a package, shows what it offers and asks for, lists it in the
composition, and pins it in the lock. It grants only what the flags say, and each
of those may be repeated. If it fails, nothing has changed.

SOURCE is one of:
  npm:NAME[@VERSION]             an MCP server, which is installed in servers/ID
  pypi:NAME[==VERSION]           the same, through uv
  https://HOST/PATH              a remote MCP server
  oci://HOST/NAME[:TAG]          a published package
  git+URL[//FOLDER][?ref=REF]    a package in a git repository
  builtin:NAME                   files, fetch, command or code
  ./FOLDER                       a folder with a frock.json
  ./FILE                         the script or program of an MCP server

Each ARG is given to a server when it starts. A credential in an ARG, a variable
or a header is not written down, and becomes a secret.`,
		Example: `  frockhost add npm:@modelcontextprotocol/server-filesystem --write ./notes -- ./notes
  frockhost add https://mcp.example.com/mcp --id tracker
  frockhost add builtin:files --read .`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			if len(args) > 1 {
				return errors.New("add takes one SOURCE, such as npm:NAME for a server that npx runs; put -- before a server's arguments")
			}
			return operands("SOURCE")(cmd, args)
		},
		ValidArgsFunction: completeFolder,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Source, given.Args, request.Plugin.Config = args[0], args[1:], []byte(config)
			request.Settings, err = given.settings()
			if err != nil {
				return err
			}
			request.Package, err = withOptions(strings.TrimSpace(request.Source), options)
			if err != nil {
				return err
			}
			outcome, err := a.project(given.login).Add(cmd.Context(), request)
			if err != nil {
				return err
			}
			a.printAdded(outcome)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.ID, "id", "", "the `id` of an MCP server (default from its name)")
	flags.StringVar(&request.Prefix, "prefix", "", "a `prefix` for the names of its tools")
	flags.BoolVar(&request.AutoPrefix, "auto-prefix", false, "make a prefix of its id if its tools' names are taken")
	flags.StringVar(&config, "config", "", "a plugin's config, as a `JSON` object")
	flags.StringArrayVar(&request.Plugin.Secrets, "secret", nil, "the `name` of a secret that a plugin may read")
	flags.StringArrayVar(&request.Plugin.Tools, "tool", nil, "a `pattern` of other tools that a plugin may call")
	flags.StringVar(&options.Bin, "bin", "", "the `program` to run, of a package from npm or PyPI that has several")
	flags.StringArrayVar(&options.With, "with", nil, "another `package` to install beside one from npm or PyPI")
	flags.StringVar(&options.Python, "python", "", "the `version` of Python for a package from PyPI, such as 3.12")
	a.addSettingsFlags(cmd, &given)
	return cmd
}

// withOptions returns the package in npm or PyPI that source names, with what the flags for installing have set in
// options. It returns nil if none of those flags is given.
func withOptions(source string, options install.Spec) (*install.Spec, error) {
	if options.Bin == "" && options.Python == "" && options.With == nil {
		return nil, nil
	}
	spec, err := install.Parse(source)
	switch {
	case !install.IsSource(source):
		return nil, usagef("--bin, --with and --python are only for a server from npm or PyPI")
	case err != nil:
		return nil, usagef("%v", err)
	case options.Python != "" && spec.Registry != install.PyPI:
		return nil, usagef("--python is only for a server from PyPI")
	}
	spec.Bin, spec.With, spec.Python = options.Bin, options.With, options.Python
	return &spec, nil
}

func (a *app) printAdded(o *manage.Outcome) {
	for _, w := range o.Warnings {
		a.warn(w)
	}
	o.Manifest = shortPath(o.Manifest)
	if a.JSON {
		o.Tools, o.Hooks, o.Permissions, o.Ungranted = orEmpty(o.Tools), orEmpty(o.Hooks), orEmpty(o.Permissions), orEmpty(o.Ungranted)
		o.LoginHosts, o.Folders, o.Notes, o.Warnings = orEmpty(o.LoginHosts), orEmpty(o.Folders), orEmpty(o.Notes), orEmpty(o.Warnings)
		a.stdout.JSON(o)
		return
	}
	a.stdout.Entry(fmt.Sprintf("added %s %s as %s, with %s", o.ID, o.Version, o.Source, countOf(len(o.Tools), "tool")), addedLines(o)...)
	if o.Remedy != nil {
		a.stdout.Linef("%s asks for more than it is granted. Keep only what it should have, and replace any words in capitals.", o.ID)
		a.stdout.Block(strings.Join(o.Remedy.Lines(false), "\n"))
	}
	for _, dir := range o.Folders {
		a.stdout.Linef("made the folder %s", dir)
	}
	steps := a.printSideEffects(o.LoginHosts, o.Unset)
	for _, note := range o.Notes {
		a.stdout.Linef("note: %s", note)
	}
	if o.Manifest != "" {
		steps = slices.Insert(steps, 0, "review "+o.Manifest)
	}
	a.next(strings.Join(append(steps, "see what the model gets"), ", "), a.commandLine("tools"))
}

// addedLines returns a line for each thing that a package offers or asks for.
func addedLines(o *manage.Outcome) (lines []string) {
	if o.Declared != nil {
		lines = offerings(o.Prefix, o.Declared)
	} else {
		for _, name := range o.Tools {
			lines = append(lines, "tool "+name)
		}
	}
	for _, event := range o.Hooks {
		lines = append(lines, "hook "+string(event))
	}
	for _, p := range o.Permissions {
		line := "permission " + string(p) + ": granted"
		if slices.ContainsFunc(o.Ungranted, func(u composition.Ungranted) bool { return u.Permission == p }) {
			line = "permission " + string(p) + ": not granted"
		}
		lines = append(lines, line)
	}
	return lines
}
