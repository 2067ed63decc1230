package bundler_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
)

func TestUnrulyJavaScript(t *testing.T) {
	frock := hosttest.Manifest(hosttest.Package("unruly", "act"), map[string]any{"runtime": jsRuntime, "permissions": []string{"store"}})
	site := jsSite(t, "packages: [{source: ./js}]", frock, readFile(t, "testdata/unruly.ts"))
	run := site.Start().Run(nil)
	do := func(action, want string) step { return act(action, "", "", want) }
	follow(t, run, []step{
		do("count", "json 1"),
		do("bug", "~recoverable: TypeError: Cannot read property 'field' of undefined (index.ts:5)"),
		do("uncaught", "~(index.ts:8)"), do("code", "true unavailable"), do("unlisted", `~"name":"store","available":false,"reason":"`),
		do("reject", ""), do("stray", ""), do("sleep", "rested"), do("print", ""),
		do("cycle", "~fatal: encode the output: "), do("function", "~fatal: encode the output: "),
		do("text", "recoverable: just text"), do("nothing", "recoverable: null"),
		do("lookalike", `json {"content":"data","isError":true}`),
		do("misspelt", `~unknown field "contents"`), do("mistyped", "~content must be a string (got number)"),
		do("object", "~TypeError: data must be a string or bytes (got object) (index.ts:22)"), do("option", `~unknown field "ifWas"`),
		do("recurse", "~recoverable: "), do("config", `json {"n":1}`), do("config", `json {"n":1}`), do("globals", "json []"),
		// The plugin's in-memory counter has survived, so none of the faults above restarted its process.
		do("count", "json 2"),
	})
	for _, part := range []string{"nobody listens", "too late", "printed", "index.ts:5:", "index.ts:11"} {
		hosttest.Eventually(t, part+" is logged", func() bool { return strings.Contains(site.Log(), part) })
	}

	// An endless loop holds up the plugin's event loop until its call is cancelled, which interrupts it.
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if res := run.CallContext(ctx, "act", input{Do: "spin"}); !res.IsError {
		t.Errorf("an endless loop gave %q", res.Content)
	}
	run.Call("act", input{Do: "sleep"}).Is("rested")
}

func TestAFaultyDefinitionFailsTheMount(t *testing.T) {
	frock := hosttest.Manifest(hosttest.Package("faulty", "act"), map[string]any{"runtime": jsRuntime})
	site := jsSite(t, "packages: [{source: ./js}]", frock, []byte("const n: number = 1\n\nthrow new Error('not ' + n)\nexport default {}"))
	site.Options.Dev = true
	h, err := host.Open(t.Context(), site.File, &site.Options)
	if err == nil {
		h.Close()
		t.Fatal("the package was mounted")
	}
	hosttest.Contains(t, err.Error(), "not 1", "index.ts:3")
}
