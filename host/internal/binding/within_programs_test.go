package binding

import (
	"reflect"
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
)

func TestEnvAndCommandsOnlyShrink(t *testing.T) {
	had := composition.Grants{
		Env: map[string]string{"KEPT": "1", "CHANGED": "1", "GONE": ""},
		Commands: []composition.Command{
			{Name: "gone", Argv: []string{"make"}},
			{Name: "narrowed", Argv: []string{"make"}, Read: []string{"/a", "/b"}, Args: true, Deadline: time.Minute},
			{Name: "reworded", Argv: []string{"make"}},
		},
	}
	now := composition.Grants{
		Env: map[string]string{"KEPT": "1", "CHANGED": "2", "NEW": "1"},
		Commands: []composition.Command{
			{Name: "narrowed", Argv: []string{"make"}, Read: []string{"/b", "/c"}, Deadline: time.Hour},
			{Name: "new", Argv: []string{"make"}},
			{Name: "reworded", Argv: []string{"make", "all"}},
		},
	}
	want := composition.Grants{
		Env:      map[string]string{"KEPT": "1"},
		Commands: []composition.Command{{Name: "narrowed", Argv: []string{"make"}, Read: []string{"/b"}, Deadline: time.Minute}},
	}
	if got := within(had, now); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := within(had, had); !reflect.DeepEqual(got, had) || len(had.Env) != 3 {
		t.Errorf("unchanged grants became %+v", got)
	}
}

func TestNamingMethodsEndsATunnel(t *testing.T) {
	open := composition.HTTPGrant{Host: "h", Methods: []string{"GET", "HEAD"}}
	named := open
	named.NamesMethods = true
	got := hostsWithin([]composition.HTTPGrant{open}, []composition.HTTPGrant{named})
	if !open.Tunnels() || len(got) != 1 || got[0].Tunnels() {
		t.Errorf("got %+v, want the grant, closed to tunnels", got)
	}
}

func TestAnyHostKeepsNoPrivateGrant(t *testing.T) {
	get := []string{"GET"}
	for host, kept := range map[string]bool{
		"example.com": true, "*.example.com": true, "example.com:8080": false, "localhost": false, "10.0.0.1": false, "[::1]": false,
	} {
		got := hostsWithin([]composition.HTTPGrant{{Host: host, Methods: get}}, []composition.HTTPGrant{{Host: "*", Methods: get}})
		if (len(got) == 1) != kept {
			t.Errorf("an edit from %s to * leaves %+v", host, got)
		}
	}
}
