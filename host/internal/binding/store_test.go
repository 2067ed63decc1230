package binding_test

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	hostrun "github.com/frockhost/frockhost/host/internal/run"
	"github.com/frockhost/frockhost/internal/store"
	"github.com/frockhost/frockhost/internal/testplugin"
	"github.com/frockhost/frockhost/sdk"
)

const storeGranted = "packages: [{source: ./a, grants: {store: true}}]"

// install puts a package into folder that has the tool kv and the read-only tool peek.
func install(s *hosttest.Site, folder, id string) {
	spec := hosttest.Package(id, "kv", "peek")
	spec.Tools[1].ReadOnly = true
	s.Declare(folder, spec, map[string]any{"permissions": []string{"store"}})
	s.Install(folder, spec)
}

func TestOperations(t *testing.T) {
	s := hosttest.New(t, storeGranted)
	install(s, "a", "a")
	run := s.Start().Run(nil)
	for _, entry := range []string{"n/é=1", "n/a=", "o=3", "n/b=2"} {
		run.Call("kv", step{Do: "store-set", Text: entry}).OK()
	}
	run.Call("kv", step{Do: "store-delete", Text: "n/b"}).OK()
	run.Call("peek", step{Do: "store-keys", Text: "n/"}).Is("n/a n/é")
	run.Call("peek", step{Do: "store-get", Text: "n/é"}).Is("1")
	run.Call("peek", step{Do: "store-get", Text: "n/b"}).Fails(sdk.KindRecoverable, `no key "n/b"`)
	// The increment is a compare-and-swap, and must also work on a key whose value exists but is empty.
	run.Call("kv", step{Do: "store-increment", Text: "n/a"}).Is("1")

	for _, write := range []string{"store-set", "store-delete", "store-increment"} {
		run.Call("peek", step{Do: write, Text: "o"}).Fails(sdk.KindRecoverable, "read-only")
	}
	run.Call("peek", step{Do: "store-get", Text: "o"}).Is("3")

	run.Call("kv", step{Do: "store-set", Text: "=x"}).Fails(sdk.KindRecoverable, "cannot be empty")
	run.Call("kv", step{Do: "store-set", Text: strings.Repeat("k", 1025)}).Fails(sdk.KindRecoverable, "limit of 1024")
	run.Call("kv", step{Do: "store-set", Text: "big=x", N: 1<<20 + 1}).Fails(sdk.KindRecoverable, "limit of 1 MiB")
	// Each of these values is large enough to fill a page of a listing.
	for _, entry := range []string{"big1=x", "big2=x", "big3=x"} {
		run.Call("kv", step{Do: "store-set", Text: entry, N: 1 << 20}).OK()
	}
	run.Call("peek", step{Do: "store-keys"}).Is("big1 big2 big3 n/a n/é o")
}

func TestTwoHostsShareOneStore(t *testing.T) {
	s := hosttest.New(t, storeGranted)
	install(s, "a", "a")
	var wg sync.WaitGroup
	runs := []*hosttest.Run{s.Start().Run(nil), s.Open().Run(nil)}
	for i := range 20 {
		wg.Go(func() { runs[i%2].Call("kv", step{Do: "store-increment", Text: "n"}).OK() })
	}
	wg.Wait()
	runs[0].Call("kv", step{Do: "store-get", Text: "n"}).Is("20")
}

func TestOnlyTheSamePackageGetsItsData(t *testing.T) {
	s := hosttest.New(t, storeGranted)
	install(s, "a", "a")
	install(s, "impostor", "a")
	call := func(yaml string, st step) hosttest.Result {
		t.Helper()
		s.Compose(yaml)
		h := s.Start()
		defer h.Close()
		return h.Run(nil).Call("kv", st)
	}
	get := step{Do: "store-get", Text: "k"}
	call(storeGranted, step{Do: "store-set", Text: "k=mine"}).OK()
	call("packages: [{source: ./impostor, grants: {store: true}}]", get).Fails(sdk.KindRecoverable, "no key")
	call("packages: [{source: ./a}]", get).Fails(sdk.KindRecoverable, "no store grant")

	// A package's data must still be found after the project's folder is renamed.
	if err := os.Rename(s.Dir, s.Dir+"2"); err != nil {
		t.Fatal(err)
	}
	s.Dir += "2"
	s.File = s.Path("frockhost.yaml")
	call(storeGranted, get).Is("mine")

	// Another project gets separate data, even in the same state folder and with a package source of the same
	// name.
	other := hosttest.New(t, storeGranted)
	install(other, "a", "a")
	other.Options.StateDir = s.Path(".frockhost")
	other.Start().Run(nil).Call("kv", get).Fails(sdk.KindRecoverable, "no key")
}

// A tool call is logged before it runs, but a hook is not. So a hook's effect must wait until its own log entry
// is stored.
func TestAHooksEffectIsLoggedBeforeItHappens(t *testing.T) {
	s := hosttest.New(t, storeGranted)
	spec := hosttest.Package("a", "peek", testplugin.Pre)
	spec.Tools[0].ReadOnly = true
	s.Declare("a", spec, map[string]any{"permissions": []string{"store"}})
	s.Install("a", spec)
	h := s.Start()
	session, err := h.OpenSession(t.Context(), &host.SessionOptions{ID: "s"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	run := h.Run(&host.RunOptions{Session: session})
	get := step{Do: "store-get", Text: "k"}
	audited := func(entry string) testplugin.Args {
		return testplugin.Args{Step: get, Pre: map[string]step{"a": {Do: "store-set", Text: entry}}}
	}
	run.Call("peek", audited("k=logged")).Is("logged")

	apply := func(w store.Write) {
		if err := (*hostrun.Session)(session).Folder().Store.Apply(t.Context(), store.Batch{Writes: []store.Write{w}}); err != nil {
			t.Fatal(err)
		}
	}
	// The test changes the session's owner in the store, as if another host had taken it over. The store then
	// refuses the session's log events, while other writes still work.
	apply(store.Set("owner/s", []byte("another")))
	run.Call("peek", audited("k=unlogged"))
	apply(store.Delete("owner/s"))
	h.Run(nil).Call("peek", get).Is("logged")
}
