package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// envLibraries names the folder in which .ci/setup/npm-libraries.sh has installed the libraries.
const envLibraries = "FROCKHOST_TEST_NPM_LIBRARIES"

// TestLibraries runs the scenarios in testdata/libraries, each with npm's libraries in pkg/node_modules.
func TestLibraries(t *testing.T) {
	dir := os.Getenv(envLibraries)
	if dir == "" {
		t.Skipf("%s is not set; .ci/setup/npm-libraries.sh installs the libraries", envLibraries)
	}
	env := environment(t)
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/libraries",
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			return installServers(dir, filepath.Join(e.WorkDir, "pkg"))
		},
	})
}
