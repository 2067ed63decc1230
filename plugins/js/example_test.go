package js_test

import (
	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/manifest"
	"github.com/frockhost/frockhost/plugins/js"
)

// A program that embeds the host offers the JavaScript runtime from the first line of its main function. The
// example of package host/bundler goes on to build and call a package.
func Example() {
	host.Main(host.Builtin{Runtime: manifest.RuntimeJS, Main: js.Main})
}
