package instance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/composition"
)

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
