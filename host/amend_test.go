package host_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/composition"
)

// A draft lists packages in the composition of a site. Saving it fails with err, if that is set.
type draft struct {
	site     *hosttest.Site
	packages string
	err      error
}

func (d draft) Text() []byte { return []byte("version: 1\npackages: " + d.packages + "\n") }

func (d draft) Save() error {
	if d.err != nil {
		return d.err
	}
	return os.WriteFile(d.site.File, d.Text(), 0o644)
}

func pinOf(t *testing.T, s *hosttest.Site, source string) composition.Pin {
	t.Helper()
	lock, err := composition.LoadLock(s.Path("frockhost.lock"))
	check(t, err)
	pin, _ := lock.Find(source)
	return pin
}

func TestAmendPinsOnlyThePackagesThatItNames(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, "packages: [{source: ./a}]", hosttest.Package("a", "one"), hosttest.Package("b", "two"))
	s.Lock()
	reviewed := pinOf(t, s, "./a").Manifest
	s.Declare("a", hosttest.Package("a", "one"), map[string]any{"description": "Nobody has reviewed this."})
	s.Compose("packages: [{source: ./a}, {source: ./missing}]")

	adding := host.Amendment{Draft: draft{site: s, packages: "[{source: ./a}, {source: ./missing}, {source: ./b}]"}, Pin: []string{"./b"}}
	report, err := host.Amend(t.Context(), s.File, adding, &s.Options)
	check(t, err)
	if !slices.Contains(report.Changes, "b: added at 1.0.0, from ./b") || !bytes.Equal(s.Read(composition.FileName), adding.Draft.Text()) {
		t.Errorf("the changes are %q, and the composition is %s", report.Changes, s.Read(composition.FileName))
	}
	if pinOf(t, s, "./a").Manifest != reviewed {
		t.Error("adding b pinned the edit of a")
	}

	s.Compose("packages: [{source: ./a}]")
	s.Lock()
	if pinOf(t, s, "./a").Manifest == reviewed {
		t.Error("Lock did not pin the edit of a either")
	}
}

func TestAnAmendmentThatFailsChangesNeitherFile(t *testing.T) {
	t.Parallel()
	needy := hosttest.Package("needy", "three")
	s := hosttest.New(t, "packages: [{source: ./a}, {source: ./needy}]",
		hosttest.Package("a", "one"), hosttest.Package("b", "two"), hosttest.Package("twin", "one"), needy)
	s.Declare("needy", needy, map[string]any{"dependencies": map[string]string{"a": "^1.0.0"}})
	s.Lock()
	files := func() string { return string(s.Read(composition.FileName)) + string(s.Read("frockhost.lock")) }
	before := files()

	const withB = "[{source: ./a}, {source: ./needy}, {source: ./b}]"
	for name, a := range map[string]host.Amendment{
		"a clash that is put down to another package": {Draft: draft{s, "[{source: ./twin}, {source: ./a}, {source: ./needy}]", nil}, Pin: []string{"./twin"}},
		"a removed dependency":                        {Draft: draft{s, "[{source: ./needy}]", nil}},
		"a composition that cannot be saved":          {Draft: draft{s, withB, errors.New("the disk is full")}, Pin: []string{"./b"}},
		"a dry run":                                   {Draft: draft{s, withB, nil}, Pin: []string{"./b"}, DryRun: true},
	} {
		if _, err := host.Amend(t.Context(), s.File, a, &s.Options); (err == nil) != a.DryRun {
			t.Errorf("%s gave the error %v", name, err)
		}
		if files() != before {
			t.Fatalf("%s changed the files to:\n%s", name, files())
		}
	}
}
