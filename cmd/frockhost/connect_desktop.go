package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/cmd/frockhost/internal/migrate"
	"github.com/frockhost/frockhost/internal/clientconfig"
)

// connectDesktop prints what the user is to change in Claude Desktop's file.
func (a *app) connectDesktop(project migrate.Project) error {
	paths := clientconfig.DesktopFiles()
	if len(paths) == 0 {
		return errors.New("the folder of your settings is not known, so give Claude Desktop's file to: " + a.commandLine("import"))
	}
	file, err := clientconfig.Open(paths[0], project.Root)
	if err != nil {
		return err
	}
	h, err := project.HandOver(file)
	if err != nil {
		return err
	}
	if a.JSON {
		h.Fill, h.Remove, h.Unconfined = orEmpty(h.Fill), orEmpty(h.Remove), orEmpty(h.Unconfined)
		a.stdout.JSON(h)
		return nil
	}
	a.printRemovals("%s is now the package %s", h.Remove)
	a.printHoldouts(h.Unconfined)
	a.printDesktopSteps(h)
	return nil
}

func (a *app) printDesktopSteps(h *migrate.Handover) {
	a.stdout.Linef(`frockhost does not edit Claude Desktop's file. In %s, under "mcpServers", put this:`, h.File)
	a.stdout.Exact(strconv.Quote(h.Entry) + ": ")
	a.stdout.JSON(h.Server)
	if len(h.Fill) > 0 {
		a.stdout.Linef("Fill in the value of %s there, since Claude Desktop does not see your shell's variables.", strings.Join(h.Fill, ", "))
	}
	var names []string
	for _, r := range h.Remove {
		names = append(names, strconv.Quote(r.Name))
	}
	if len(names) > 0 {
		a.stdout.Linef("Then take out these entries, which would still run unconfined: %s", strings.Join(names, ", "))
	} else {
		a.stdout.Linef("No entry there is one that a package stands for. If your file is elsewhere, to see which to take out, give it to: %s", a.commandLine("import"))
	}
	a.stderr.Linef("Next, restart Claude Desktop.")
}
