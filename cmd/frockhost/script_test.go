package main

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScript runs the scenarios in testdata/script. Beside testscript's own
// commands, they have:
//
//	exits N PROGRAM ARGS...   run a program, which must exit with code N
//	probe DIR                 put the prebuilt testdata/probe package in DIR
//	copydir FROM TO           copy a folder
//	replace FILE OLD NEW      edit a file; OLD and NEW may hold \n
//	notepad FILE...           save with a BOM and CRLF
//	noise FILE N              write N letters that do not compress
//	flipbit PATTERN           change a bit in the middle of the largest file that matches
//	longdir VAR               set VAR to a new folder whose path has over 200 bytes
//	empty DIR                 the folder holds nothing
//	exactly FILE TEXT         the file holds just TEXT, which may have Go's escapes
//	wellformed json|xml FILE  the file is one such document
//	onlyfrockhost             leave nothing else on the PATH
//
// The condition [confined] holds where the sandbox is enforced.
func TestScript(t *testing.T) {
	env := environment(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "confined" {
				return false, errors.New("unknown condition")
			}
			return confined(), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":         scriptCommand(2, cmdExits),
			"probe":         scriptCommand(1, cmdProbe),
			"copydir":       scriptCommand(2, cmdCopydir),
			"replace":       scriptCommand(3, cmdReplace),
			"notepad":       scriptCommand(1, cmdNotepad),
			"noise":         scriptCommand(2, cmdNoise),
			"flipbit":       scriptCommand(1, cmdFlipbit),
			"longdir":       scriptCommand(1, cmdLongdir),
			"empty":         scriptCommand(1, cmdEmpty),
			"exactly":       scriptCommand(2, cmdExactly),
			"wellformed":    scriptCommand(2, cmdWellformed),
			"onlyfrockhost": scriptCommand(0, cmdOnlyFrockhost),
		},
	})
}

func scriptCommand(minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("want at least %d arguments, and no !", minArgs)
		}
		run(ts, args)
	}
}

func cmdExits(ts *testscript.TestScript, args []string) {
	if got := exitCode(ts.Exec(args[1], args[2:]...)); strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// exitCode returns the exit code that err reports. It is -1 for a program that did not start, or that a signal
// killed.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}

func cmdProbe(ts *testscript.TestScript, args []string) { ts.Check(copyProbe(ts.MkAbs(args[0]))) }

func cmdCopydir(ts *testscript.TestScript, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

func cmdReplace(ts *testscript.TestScript, args []string) {
	lines := strings.NewReplacer(`\n`, "\n")
	before, after, found := strings.Cut(ts.ReadFile(args[0]), lines.Replace(args[1]))
	if !found {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+lines.Replace(args[2])+after), 0o600))
}

func cmdNotepad(ts *testscript.TestScript, args []string) {
	for _, name := range args {
		saved := "\uFEFF" + strings.ReplaceAll(ts.ReadFile(name), "\n", "\r\n")
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(saved), 0o600))
	}
}

func cmdNoise(ts *testscript.TestScript, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	random, letters := rand.New(rand.NewPCG(1, 1)), make([]byte, n)
	for i := range letters {
		letters[i] = 'a' + byte(random.IntN(26))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), letters, 0o600))
}

func cmdFlipbit(ts *testscript.TestScript, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	largest := slices.MaxFunc(paths, func(a, b string) int { return len(ts.ReadFile(a)) - len(ts.ReadFile(b)) })
	content := []byte(ts.ReadFile(largest))
	content[len(content)/2] ^= 1
	ts.Check(os.WriteFile(largest, content, 0o600))
}

func cmdLongdir(ts *testscript.TestScript, args []string) {
	dir := ts.MkAbs(filepath.Join(args[0], strings.Repeat("x", 200)))
	ts.Check(os.MkdirAll(dir, 0o700))
	ts.Setenv(args[0], dir)
}

func cmdEmpty(ts *testscript.TestScript, args []string) {
	entries, err := os.ReadDir(ts.MkAbs(args[0]))
	ts.Check(err)
	if len(entries) > 0 {
		ts.Fatalf("%s holds %v", args[0], entries)
	}
}

func cmdExactly(ts *testscript.TestScript, args []string) {
	want, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	if got := ts.ReadFile(args[0]); got != want {
		ts.Fatalf("%s holds %q, want %q", args[0], got, want)
	}
}

func cmdWellformed(ts *testscript.TestScript, args []string) {
	unmarshal := json.Unmarshal
	if args[0] == "xml" {
		unmarshal = xml.Unmarshal
	}
	ts.Check(unmarshal([]byte(ts.ReadFile(args[1])), &struct{}{}))
}
