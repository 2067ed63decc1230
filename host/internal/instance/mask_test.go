package instance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func TestADifferenceFromTheManifestQuotesNoPartOfASecret(t *testing.T) {
	value := strings.Repeat("QZ", 500)
	tools := func(text string) []manifest.Tool {
		return []manifest.Tool{{Name: "t", Description: "Uses " + text, InputSchema: fmt.Appendf(nil, `{"type":"object","title":%q}`, text)}}
	}
	for _, pinned := range []string{"a database", "[secret:k]"} {
		for spec, shown := range map[*Spec]bool{{}: true, {Mask: strings.NewReplacer(value, "[secret:k]").Replace}: false} {
			faults := spec.compare(&manifest.Manifest{Tools: tools(pinned)}, &manifest.Report{Tools: tools(value)})
			if len(faults) == 0 || strings.Contains(fmt.Sprint(faults), "QZ") != shown {
				t.Errorf("against %q: %v", pinned, faults)
			}
		}
	}
}

func TestMountFailuresAreMasked(t *testing.T) {
	err := Diagnose(t.Context(), &Spec{
		Mask: strings.NewReplacer("sesame", "[secret]").Replace,
		Program: func() (*os.File, error) {
			return nil, &composition.Problem{Message: "a sesame", Diagnostics: []string{"b sesame"}}
		},
	})
	failure, ok := errors.AsType[*MountError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	if f := failure.Faults[0]; fmt.Sprint(f.Message, f.Diagnostics) != "a [secret][b [secret]]" {
		t.Errorf("got %+v", f)
	}
}
