package process

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestOutputIsMaskedWhereverALineIsCut(t *testing.T) {
	// This secret has the greatest length that the host allows.
	secret := strings.Repeat("Q", 32<<10) + strings.Repeat("Z", 32<<10)
	for _, before := range []int{0, maxLine - 12, maxPending/2 - 8, maxPending - 8} {
		var log strings.Builder
		o := newOutput(hclog.New(&hclog.LoggerOptions{Output: &log, DisableTime: true}))
		o.mask = strings.NewReplacer(secret, "[secret]").Replace
		fmt.Fprintf(o.stream(nil), "%s%s%s\npanic: %s\n", strings.Repeat("x", before), secret, strings.Repeat("x", 2*maxPending), secret)
		crash, _ := o.crash()
		if all := log.String() + strings.Join(o.tail(), ""); strings.ContainsAny(all, "QZ") || crash != "panic: [secret]" {
			t.Errorf("after %d bytes, the secret shows: %q", before, strings.ReplaceAll(all+crash, "x", ""))
		}
	}
}
