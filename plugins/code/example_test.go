package code_test

import (
	"fmt"
	"log"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/code"
)

// A program that embeds the host offers builtin:code from the first line of its main function.
func Example() {
	host.Main(host.Builtin{Manifest: code.Manifest, Main: code.Main})

	m, err := manifest.Parse("code", code.Manifest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.ID, m.Permissions)
	// Output: code [tools]
}
