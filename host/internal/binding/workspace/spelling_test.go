package workspace_test

import "testing"

func TestAnAbsolutePathWorksInARootAndNowhereElse(t *testing.T) {
	s := site(t, `{path: ./w, access: write, exclude: [key]}, {path: ./w/vendor}, {path: ./notes}`,
		"w/d/a", "w/@2", "w/key", "w/.git/config", "w/vendor/v", "notes/n", "w2/a")
	run := s.Start().Run(nil)
	for _, name := range []string{"w/d/a", "w/@2", "w/vendor/v", "notes/n"} {
		expect(t, run, "read", name, s.Path(name))
	}
	expect(t, run, "list", "n;", s.Path("notes"), s.Path("notes")+"/")
	expect(t, run, "read", "missing", s.Path("w/none"))
	expect(t, run, "read", "denied", s.Path("w/key"), s.Path("w2/a"), s.Path("w2/none"), s.Path("w")+"/../w2/a", "/")
	expect(t, run, "write", "denied", s.Path("w/vendor/v"), s.Path("notes/n"), s.Path("w/.git/config"), s.Path("w2/a"))
	expect(t, run, "write", "ok", s.Path("w/new/b"))
	expect(t, run, "read", "new", "new/b")
	expect(t, run, "remove", "ok", s.Path("w/new/b"))
}

func TestANameIsFoundInEitherUnicodeForm(t *testing.T) {
	s := site(t, `{path: ./w, access: write, exclude: ["\u00f1"]}`, "w/u\u0308/\u00e5", "w/n\u0303")
	run := s.Start().Run(nil)
	expect(t, run, "read", "w/u\u0308/\u00e5", "\u00fc/\u00e5", "u\u0308/a\u030a", "\u00fc/a\u030a")
	expect(t, run, "read", "denied", "\u00f1", "n\u0303")
	expect(t, run, "write", "ok", "\u00fc/a\u030a", "\u00fc/b")
	expect(t, run, "list", "u\u0308;", ".")
	expect(t, run, "list", "b;\u00e5;", "\u00fc")
	expect(t, run, "remove", "ok", "\u00fc/a\u030a")
	expect(t, run, "list", "b;", "\u00fc")
}
