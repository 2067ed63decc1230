package manifest_test

import (
	"fmt"
	"log"

	"github.com/frockhost/frockhost/manifest"
)

func ExampleParse() {
	_, err := manifest.Parse("frock.json", []byte(`{
  "schemaVersion": 1,
  "id": "wordcount",
  "versions": "1.0.0"
}`))
	fmt.Println(err)
	// Output: frock.json:4:3: unknown field "versions" (did you mean "version"?)
}

func ExampleManifest_Compare() {
	m, err := manifest.Parse("frock.json", []byte(`{
  "schemaVersion": 1,
  "id": "wordcount",
  "version": "1.0.0",
  "runtime": {"kind": "go", "entry": "."},
  "tools": [{"name": "count_words", "inputSchema": {"type": "object"}}]
}`))
	if err != nil {
		log.Fatal(err)
	}
	running := &manifest.Report{
		ID:      "wordcount",
		Version: "1.0.0",
		Tools:   []manifest.Tool{m.Tools[0], {Name: "delete_all"}},
	}
	for _, mismatch := range m.Compare(running) {
		fmt.Println(mismatch.Message)
		for _, line := range mismatch.Diagnostics {
			fmt.Println(" ", line)
		}
	}
	// Output:
	// tools do not match the manifest
	//   declared: count_words
	//   reported: count_words, delete_all
}

func ExampleManifest_Check() {
	m, err := manifest.Parse("frock.json", []byte(`{
  "schemaVersion": 1,
  "id": "guard",
  "version": "1.0.0",
  "compatibility": {"frockhost": ">=2.0.0"},
  "runtime": {"kind": "go"},
  "hooks": ["tools/pre-execute"]
}`))
	if err != nil {
		log.Fatal(err)
	}
	_, err = m.Check("1.4.0")
	fmt.Println(err)
	// Output: the package needs frockhost >=2.0.0, and this is 1.4.0; use a version of either that fits
}
