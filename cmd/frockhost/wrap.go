package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/manage"
)

func (a *app) wrapCommand() *cobra.Command {
	var request manage.WrapRequest
	given := settingsFlags{allowable: clientFeatures}
	cmd := &cobra.Command{
		Use:   "wrap DIR --id ID [flags] {-- COMMAND... | --url URL}",
		Short: "Make a package of an installed or remote MCP server",
		Long: `Wrap starts the MCP server that is installed in DIR, confined, and writes what it
offers into DIR/frock.json. Paths in COMMAND are relative to DIR. With --add, it
lists the server and its grants in the composition. Otherwise it prints the lines
that do so. With --url it connects to a remote server instead, logs in if need be,
and makes DIR. For a server from npm or PyPI, "frockhost add" also installs it.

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
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Server.Dir, request.Server.Command = args[0], args[1:]
			request.Settings, err = given.settings()
			if err != nil {
				return err
			}
			outcome, err := a.project(given.login).Wrap(cmd.Context(), request)
			if err != nil {
				return err
			}
			a.printWrapped(request, outcome)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Server.ID, "id", "", "the package's `id`")
	flags.StringVar(&request.Server.URL, "url", "", "the `address` of a remote server, in place of a command")
	flags.StringArrayVar(&given.Args, "arg", nil, "an `argument` that belongs in the composition, not in the manifest; may be repeated, like the grants")
	flags.BoolVar(&request.Save, "add", false, "put the server and its grants into the composition, which is created if need be")
	a.addSettingsFlags(cmd, &given)
	return cmd
}
