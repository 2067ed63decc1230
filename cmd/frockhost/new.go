package main

import (
	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/cmd/internal/cli"
	"github.com/frockhost/frockhost/internal/scaffold"
)

func (a *app) newCommand() *cobra.Command {
	lang := cli.Choice{Value: "go", Among: []string{"go", "js"}}
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Start a package, with a tool and a test",
		Long: `New writes a working package in DIR, a new or empty folder, and lists it in the
composition. The folder's name gives the package's id. For Go, the SDK is copied
beside the composition, so that the package builds to the same bytes in any
checkout. A js package is TypeScript, and needs neither Go nor Node.js.`,
		Example:           "  frockhost new ./wordcount --lang go\n  frockhost new ./wordcount --lang js",
		Args:              operands("DIR"),
		ValidArgsFunction: completeFolder,
		RunE:              func(_ *cobra.Command, args []string) error { return a.newPackage(args[0], lang.Value) },
	}
	lang.AddTo(cmd, "lang", "the package's `language`")
	return cmd
}

func (a *app) newPackage(dir, lang string) error {
	r, err := scaffold.New(dir, lang, a.File)
	if err != nil {
		return err
	}
	a.wrote(r.Written)
	if r.Listed && !a.JSON {
		a.stdout.Linef("listed %s in %s", r.ID, a.File)
	}
	for _, note := range r.Notes {
		a.stderr.Linef("%s", note)
	}
	if r.Listed {
		a.next("pin it and call it", a.commandLine("lock"), a.commandLine("call", r.Tool, `{"text": "one two"}`))
	}
	return nil
}
