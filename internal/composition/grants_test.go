package composition

import (
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

func TestEarlierCodeGetsOnlyWhatItAsksFor(t *testing.T) {
	given := Grants{Workspace: []WorkspaceGrant{{Path: "/w", Write: true}}, TCP: []string{"db:1"}, Store: true, Notify: true}
	got := given.askedFor([]manifest.Permission{manifest.PermWorkspaceRead, manifest.PermStore, manifest.PermModel})
	if want := (Grants{Workspace: []WorkspaceGrant{{Path: "/w"}}, Store: true}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !given.writes() {
		t.Error("the file's own grant was changed")
	}
}
