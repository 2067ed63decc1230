package migrate

import (
	"os"

	"github.com/frockhost/frockhost/internal/clientconfig"
	"github.com/frockhost/frockhost/internal/composition"
)

// A Handover says what the user is to change in Claude Desktop's file. That file is the user's own and no project's, so
// frockhost does not edit it.
type Handover struct {
	// File is Claude Desktop's file, and Server is to go in it under the name Entry.
	File   string  `json:"file"`
	Entry  string  `json:"entry"`
	Server Command `json:"server"`
	// Fill lists the variables of Server that have no value yet.
	Fill []string `json:"fill"`
	// Remove lists the entries that a package stands for, and Unconfined the others.
	Remove     []Removal `json:"remove"`
	Unconfined []Holdout `json:"unconfined"`
}

// A Command is an entry that starts a program.
type Command struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

// HandOver works out how Claude Desktop, whose file is given, is to start frockhost. It changes nothing.
//
// A program that is started from the desktop has neither the project's folder nor the shell's variables. So the entry has
// absolute paths, and the PATH on which the servers' interpreters were found.
func (p Project) HandOver(desktop *clientconfig.File) (*Handover, error) {
	file, err := composition.Load(p.File)
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &connector{Project: p}
	if err := c.sort(desktop); err != nil {
		return nil, err
	}
	h := &Handover{
		File: desktop.Path, Entry: desktop.NameFor(p.composition()), Fill: variablesOf(file), Unconfined: c.Unconfined,
		Server: Command{program, []string{"serve", "-f", p.composition()}, map[string]string{}},
	}
	for _, variable := range h.Fill {
		h.Server.Env[variable] = ""
	}
	h.Server.Env["PATH"] = os.Getenv("PATH")
	for _, replaced := range c.replaced {
		h.Remove = append(h.Remove, replaced.removal())
	}
	return h, nil
}
