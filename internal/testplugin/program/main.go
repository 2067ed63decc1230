// Program is the test plugin. It serves the spec that is appended to it.
package main

import (
	"log"

	"github.com/frockhost/frockhost/internal/testplugin"
)

func main() {
	spec, err := testplugin.OwnSpec()
	if err != nil {
		log.Fatalf("no spec is appended to this program: %v", err)
	}
	spec.Serve()
}
