package policy

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
)

func TestRateWindowSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := New(composition.Policy{Rules: []composition.Rule{
			{Tool: "*", Action: composition.Allow, Rate: composition.Rate{Calls: 2, Per: time.Minute}},
		}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		// call expects a denial that names the wait, if there is one.
		call := func(wait string) Decision {
			t.Helper()
			d := p.Decide(Request{Tool: "echo"})
			if (d.Action == composition.Deny) != (wait != "") || !strings.HasSuffix(d.Reason, wait) {
				t.Fatalf("got %s (%s), want a wait of %q", d.Action, d.Reason, wait)
			}
			return d
		}

		first := call("")
		time.Sleep(40 * time.Second)
		call("").Refund()
		call("")
		call(" 20s").Refund() // a denial has nothing to give back
		time.Sleep(20*time.Second - time.Nanosecond)
		call(" 1s")
		time.Sleep(time.Nanosecond)
		call("")
		first.Refund() // nor has a call that has left the window
		call(" 40s")
	})
}
