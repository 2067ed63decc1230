package command_test

import (
	"fmt"
	"log"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/command"
)

// A program that embeds the host offers builtin:command from the first line of its main function.
func Example() {
	host.Main(host.Builtin{Manifest: command.Manifest, Main: command.Main})

	m, err := manifest.Parse("command", command.Manifest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.ID, m.Permissions)
	// Output: command [commands workspace:read workspace:write http tcp]
}
