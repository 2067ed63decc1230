package project

import (
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

func TestAFetchedPackageTakesNoDataByItself(t *testing.T) {
	const source = "oci://registry.example.com/notes"
	w := newWorld(t, "state")
	first := w.start("a/x")
	w.remove("a/notes")
	w.write("a/x.yaml", "version: 1\npackages: [{source: '"+source+"', grants: {store: true}}]")
	file := w.request("a/x").File

	dropped, err := first.project.Dropped(t.Context(), file, nil)
	if err != nil || len(dropped) != 1 || dropped[0].MovedTo != source {
		t.Errorf("before the lock, the dropped packages are %+v, %v; want one that may have moved", dropped, err)
	}
	// A folder with this id and code would take the data.
	owners, err := first.project.Own(t.Context(), file, []Package{{Source: source, ID: "notes", Code: manifest.Sum([]byte("first"))}})
	if err != nil || owners[source].Key() == first.Key() {
		t.Errorf("the owners are %+v, %v", owners, err)
	}
}
