package pack

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

func TestBundleIsPinnedOnce(t *testing.T) {
	f := newFixture(t, "repo", map[string]string{"demo/frock.json": document("js", "index.ts")})
	if _, _, err := f.Pin(t.Context(), f.member, nil); err == nil || !strings.Contains(err.Error(), "cannot build js packages") {
		t.Errorf("with no bundler: %v", err)
	}

	script, build := "one", composition.Build{Recipe: 1, Bundler: "b 1"}
	f.forget()
	f.Bundler = func(context.Context, string, string) ([]byte, composition.Build, error) {
		return []byte(script), build, nil
	}
	pin, _, err := f.Pin(t.Context(), f.member, []string{"darwin/arm64"})
	f.must(err)
	if want := (map[string]manifest.Digest{"any": manifest.Sum([]byte(script))}); !maps.Equal(pin.Artifacts, want) {
		t.Errorf("pinned %v, want %v", pin.Artifacts, want)
	}
	if got := (&composition.Lock{Packages: []composition.Pin{pin}}).Platforms(); len(got) > 0 {
		t.Errorf("other packages would be built for %v", got)
	}

	// A different bundler version is no failure as long as it makes the same script.
	build.Bundler = "b 2"
	_, err = f.Compare(t.Context(), f.member, pin)
	f.must(err)
	script = "two"
	_, err = f.Compare(t.Context(), f.member, pin)
	if p, ok := errors.AsType[*composition.Problem](err); !ok || !strings.Contains(p.Message, "made with b 1; this frockhost has b 2") {
		t.Errorf("got %v", err)
	}
}
