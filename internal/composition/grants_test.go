package composition

import (
	"reflect"
	"testing"

	"github.com/frockhost/frockhost/manifest"
)

func TestEarlierCodeGetsOnlyWhatItMayHave(t *testing.T) {
	given := Grants{Workspace: []WorkspaceGrant{{Path: "/w", Write: true}}, TCP: []string{"db:1"}, Store: true, Notify: true}
	asks := []manifest.Permission{manifest.PermWorkspaceRead, manifest.PermStore, manifest.PermModel}
	plugin := Package{Member: Member{Grants: given}, Manifest: &manifest.Manifest{Permissions: asks}}
	equal(t, plugin.usableGrants(), Grants{Workspace: []WorkspaceGrant{{Path: "/w"}}, Store: true})
	if !given.writes() {
		t.Error("the file's own grant was changed")
	}

	server := Package{Member: Member{Grants: given}, Manifest: newServer(t, "a", tools("t"))}
	if got := server.usableGrants(); !reflect.DeepEqual(got, Grants{Workspace: given.Workspace, TCP: given.TCP}) {
		t.Errorf("a server keeps %+v", got)
	}
}
