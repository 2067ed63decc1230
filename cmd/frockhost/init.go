package main

import (
	"github.com/spf13/cobra"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/scaffold"
)

func (a *app) initCommand() *cobra.Command {
	var ci bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a composition to start from",
		Long:  "Init writes a composition with no packages. It never overwrites a file.",
		RunE:  func(*cobra.Command, []string) error { return a.initialize(ci) },
	}
	cmd.Flags().BoolVar(&ci, "ci", false, "also write a GitHub workflow that runs verify")
	return cmd
}

func (a *app) initialize(ci bool) error {
	written, err := scaffold.Init(a.File, ci)
	if len(written) > 0 {
		a.wrote(written)
	}
	if err != nil {
		return err
	}
	if file, err := composition.Load(a.File); err == nil && len(file.Members()) == 0 {
		a.suggestNew()
	}
	return nil
}

func (a *app) suggestNew() {
	a.next("start a package", a.commandLine("new", "./wordcount", "--lang", "go"))
}
