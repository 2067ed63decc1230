package python

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// A shadowOutcome is what testdata/shadows.py reports of one prefix.
type shadowOutcome struct {
	Cut, Error string
	Calls      []string
}

func pythonCommand(tb testing.TB, script string) *exec.Cmd {
	tb.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		tb.Skip("Python cells need python3")
	}
	cmd := exec.CommandContext(tb.Context(), "python3", "-I", "-B", "-X", "utf8", script)
	cmd.Stderr = os.Stderr
	return cmd
}

func runShadows(t *testing.T, prefixes []string) (outcomes []shadowOutcome) {
	t.Helper()
	input, err := json.Marshal(prefixes)
	if err != nil {
		t.Fatal(err)
	}
	cmd := pythonCommand(t, "testdata/shadows.py")
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &outcomes)
	}
	if err != nil || len(outcomes) != len(prefixes) {
		t.Fatalf("got %d outcomes for %d prefixes: %v", len(outcomes), len(prefixes), err)
	}
	return outcomes
}

func TestAPrefixIsCutAfterItsLastWholeStatement(t *testing.T) {
	cases := [][2]string{
		{"b = 12", "HALT\n"},
		{"a()\nb = 12", "a()\nHALT\n"},
		{"a()\r\nb()\r", "a()\nb()\nHALT\n"},
		{"a(); b = 12", "a(); HALT\nHALT\n"},
		{"a()  # b();\n# c\n", "a()  # b();\nHALT\n"},
		{"a(1,\n2\n", "HALT\n"},
		{"a = 1 \\\n", "HALT\n"},
		{"a = 1 \\\r\n+ 2\r\n", "a = 1 \\\n+ 2\nHALT\n"},
		{"a = '''\nb()\n", "HALT\n"},
		{"a = 'b\\\nc();\\\n", "HALT\n"},
		{`a(")\";#", '''(''', f"{b['(']}")` + "\nc", `a(")\";#", '''(''', f"{b['(']}")` + "\nHALT\n"},
		{"@a\n@b\ndef f():\n", "HALT\n"},
		{"@a\ndef f():\n  b", "@a\ndef f():\n  HALT\nHALT\n"},
		{"for a in b:\n", "HALT\n"},
		{"for a in b:\n\tc()\n", "for a in b:\n\tc()\n\tHALT\nHALT\n"},
		{"for a in b:\n  c()\n# d\n", "for a in b:\n  c()\n  HALT\nHALT\n"},
		{"for a in b:\n  c()\nel", "for a in b:\n  c()\n  HALT\nHALT\n"},
		{"for a in b:\n  c()\nelk", "for a in b:\n  c()\nHALT\n"},
		{"for a in b: c();", "for a in b: c(); HALT\nHALT\n"},
		{"if a: b()\nelse:\n  d", "if a: b()\nelse:\n  HALT\nHALT\n"},
		{"try:\n  a()\nexcept E:\n", "try:\n  a()\n  HALT\nfinally: HALT\nHALT\n"},
		{"try: a()\nexcept E: b()\nelse: c()\n", "try: a()\nexcept E: b()\nelse: c()\nfinally: HALT\nHALT\n"},
		{"try: a()\nfinally: b()\n", "try: a()\nfinally: b()\nHALT\n"},
		{"match a:\n  case 1:\n", "HALT\n"},
		{"match a:\n  case 1:\n    b()\n  ca", "match a:\n  case 1:\n    b()\n    HALT\nHALT\n"},
		{"match = 1\ncase = 2\n", "match = 1\ncase = 2\nHALT\n"},
	}
	var prefixes []string
	for _, c := range cases {
		prefixes = append(prefixes, c[0])
	}
	for i, got := range runShadows(t, prefixes) {
		if got.Cut != cases[i][1] {
			t.Errorf("%q\n got %q\nwant %q", cases[i][0], got.Cut, cases[i][1])
		}
	}
}

// awkwardCell calls echo with the numbers from 1 to 16, in order. A shadow that goes past a place where more may be
// written makes some other call, or makes one out of order.
const awkwardCell = `import contextlib
n = tools.echo(1); n = tools.echo(n
  + 1)  # tools.echo(0); )
text = """é
tools.echo(0)
\""" """ + ';\
#'
n = n \
  + 1
tools.echo(n)
for i in (4, 7):
    tools.echo(i)

    try:
        if i == 4: continue
        elif i < 0:
            tools.echo(0)
        else:
            tools.echo(8)
# A comment closes no block.
    finally:
        tools.echo(5 if i == 4 else 9)
        if i == 4: tools.echo(6)
else:
    tools.echo(10)
for i in (11, 13): tools.echo(i); tools.echo(i + 1)
@contextlib.contextmanager
def last():
    yield
    tools.echo(16)
with last():
    try:
        1 / 0
    except ZeroDivisionError:
        tools.echo(15)
n
`

func TestAShadowOfAnyPrefixMakesOnlyTheCellsFirstCalls(t *testing.T) {
	want := strings.Fields("1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16")
	var prefixes []string
	for _, cell := range []string{awkwardCell, strings.ReplaceAll(awkwardCell, "\n", "\r\n")} {
		for end := range cell {
			prefixes = append(prefixes, cell[:end])
		}
	}
	var reached []int
	for i, got := range runShadows(t, prefixes) {
		if got.Error != "" || !slices.Equal(got.Calls, want[:min(len(want), len(got.Calls))]) {
			t.Fatalf("%q gave %+v", prefixes[i], got)
		}
		reached = append(reached, len(got.Calls))
	}
	steps := []int{0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 14, 15, 16}
	if got := slices.Compact(reached); !slices.Equal(got, slices.Concat(steps, steps)) {
		t.Errorf("the shadows made %v calls, want %v for each kind of line ending", got, steps)
	}
}

// If the time grew with the square of the size, these would take many minutes.
func TestTheLongestPrefixesAreCut(t *testing.T) {
	const first, size = "tools.echo(1)\n", 256 << 10
	prefixes := []string{first + "a = [\n" + strings.Repeat("1,\n", size/3), first + `"""` + strings.Repeat("\"\n", size/2)}
	for _, unit := range []string{"(", "'", `'\`, " ", "#"} {
		prefixes = append(prefixes, first+strings.Repeat(unit, size/len(unit)))
	}
	for i, got := range runShadows(t, prefixes) {
		if !slices.Equal(got.Calls, []string{"1"}) {
			t.Errorf("%.40q made the calls %q, with the error %q", prefixes[i], got.Calls, got.Error)
		}
	}
}

// The cutter must take any text, and the statements that it finds finished must be those of the whole cell.
func FuzzCut(f *testing.F) {
	cmd := pythonCommand(f, "testdata/cuts.py")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.
	for end := 0; end < len(awkwardCell); end += 23 {
		f.Add(awkwardCell[:end], awkwardCell[end:])
	}
	f.Add("a = 1; b = 2", "3\n")
	f.Add("if a: b()\n", "else: c()\n")
	f.Add("def f():\n  a()\n", "  b()\nf()\n")
	questions, answers := json.NewEncoder(in), json.NewDecoder(out)
	f.Fuzz(func(t *testing.T, start, rest string) {
		if !utf8.ValidString(start) { // Code arrives by whole characters.
			return
		}
		var fault string
		if err := errors.Join(questions.Encode([]string{start + rest, start}), answers.Decode(&fault)); err != nil || fault != "" {
			t.Errorf("%q, before %q: %s (%v)", start, rest, fault, err)
		}
	})
}
