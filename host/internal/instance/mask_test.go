package instance

import (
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
		for spec, shown := range map[*Spec]bool{{Mask: strings.Clone}: true, {Mask: strings.NewReplacer(value, "[secret:k]").Replace}: false} {
			faults := spec.Compare(&manifest.Manifest{Tools: tools(pinned)}, &manifest.Report{Tools: tools(value)})
			if len(faults) == 0 || strings.Contains(fmt.Sprint(faults), "QZ") != shown {
				t.Errorf("against %q: %v", pinned, faults)
			}
		}
	}
}

func TestMountFailuresAreMasked(t *testing.T) {
	failures := Diagnose(t.Context(), &Spec{
		Package: composition.Package{Manifest: &manifest.Manifest{}},
		Mask:    strings.NewReplacer("sesame", "[secret]").Replace,
		Starter: &Plugin{Open: func() (*os.File, error) {
			return nil, &composition.Problem{Message: "a sesame", Diagnostics: []string{"b sesame"}}
		}},
	})
	if len(failures) == 0 {
		t.Fatal("it mounted")
	}
	if f := failures[0]; fmt.Sprint(f.Message, f.Diagnostics) != "a [secret][b [secret]]" {
		t.Errorf("got %+v", f)
	}
}
