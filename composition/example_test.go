package composition_test

import (
	"fmt"
	"log"

	"github.com/frockhost/frockhost/composition"
	"github.com/frockhost/frockhost/manifest"
)

func ExampleParse() {
	_, err := composition.Parse("frockhost.yaml", []byte(`version: 1
packages:
  - source: ./plugins/github
    grant: {store: true}
    limits: {deadline: 15}
`))
	fmt.Println(err)
	// Output:
	// frockhost.yaml:4:5: package "github": unknown field "grant" (did you mean "grants"?)
	// frockhost.yaml:5:24: package "github": limits.deadline: "15" is not a duration such as 500ms, 15s or 2m
}

func ExampleFile_Plan() {
	file, err := composition.Parse("frockhost.yaml", []byte("{version: 1, packages: [{source: ./guard}]}"))
	if err != nil {
		log.Fatal(err)
	}
	guard, err := manifest.Parse("frock.json", []byte(`{
		"schemaVersion": 1, "id": "guard", "version": "1.0.0", "runtime": {"kind": "go", "entry": "."},
		"hooks": ["tools/pre-execute"], "onHookFailure": "block", "permissions": ["store"]
	}`))
	if err != nil {
		log.Fatal(err)
	}

	plan := file.Plan([]composition.Code{{Source: "./guard", Manifest: guard, Artifact: manifest.Sum([]byte("the program"))}})
	for _, pkg := range plan.Packages {
		fmt.Println(pkg.Manifest.ID, pkg.Hooks.OnFailure, pkg.Limits.Deadline)
	}
	for _, warning := range plan.Warnings {
		fmt.Println(warning.Message)
	}
	// Output:
	// guard block 15s
	// asks for store, which is not granted, so its uses answer unavailable
}

func ExampleLock_Changes() {
	before := composition.Pin{Source: "./notes", ID: "notes", Version: "1.0.0", Tools: []string{"read_note"}}
	after := before
	after.Permissions = []manifest.Permission{manifest.PermHTTP}

	lock := &composition.Lock{Packages: []composition.Pin{after}}
	for _, line := range lock.Changes(&composition.Lock{Packages: []composition.Pin{before}}) {
		fmt.Println(line)
	}
	// Output: notes: gains permission http
}
