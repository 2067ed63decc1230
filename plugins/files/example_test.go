package files_test

import (
	"fmt"
	"log"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/files"
)

// A program that embeds the host offers builtin:files from the first line of its main function.
func Example() {
	host.Main(host.Builtin{Manifest: files.Manifest, Main: files.Main})

	m, err := manifest.Parse("files", files.Manifest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.ID, m.Permissions)
	// Output: files [workspace:read workspace:write]
}
