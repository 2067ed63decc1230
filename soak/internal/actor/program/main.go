// Program is the soak's plugin. It serves the spec that is appended to it.
package main

import (
	"log"

	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/soak/internal/actor"
)

func main() {
	spec, err := testplugin.OwnSpec()
	if err != nil {
		log.Fatalf("no spec is appended to this program: %v", err)
	}
	actor.Serve(spec)
}
