package fetch_test

import (
	"fmt"
	"log"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/fetch"
)

// A program that embeds the host offers builtin:fetch from the first line of its main function.
func Example() {
	host.Main(host.Builtin{Manifest: fetch.Manifest, Main: fetch.Main})

	m, err := manifest.Parse("fetch", fetch.Manifest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.ID, m.Permissions)
	// Output: fetch [http]
}
