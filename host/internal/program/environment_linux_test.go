package program

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/internal/sandbox"
)

func TestFoldersAreExpandedOnceInArgsAndEnv(t *testing.T) {
	t.Setenv("PROGRAM_TEST_TOKEN", "${home}")
	s := newSpec(t, `env: {PLACES: "${home}/db:${dir}:${secret:token}"}`)
	s.Home = filepath.Join(t.TempDir(), "${secret:token} ${dir}")
	s.Args = []string{"--in=${home}", "${dir}/a", "${other}"}
	_, out := run(t, s, "sh", "-c", `printf '%s\n' "$PLACES" "$@"`, "sh", "${home}")
	dir := s.File.Dir()
	equal(t, out, s.Home+"/db:"+dir+":${home}\n${home}\n--in="+s.Home+"\n"+dir+"/a\n${other}")
}

func TestAReadOnlyProgramReadsItsHomeAndCannotChangeIt(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Required, sandbox.Off} {
		s := newSpec(t, "workspace: [{path: .}]", ".frockhost/homes/a/sub/note=kept")
		s.Sandbox, s.Home = mode, filepath.Join(s.File.Dir(), ".frockhost/homes/a")
		for _, tt := range []struct {
			readOnly bool
			want     string
		}{{true, "kept"}, {false, "changed"}} {
			s.Isolation.ReadOnly = tt.readOnly
			_, out := run(t, s, "sh", "-c", "cat ~/sub/note; printf changed > ~/sub/note")
			equal(t, out, "kept")
			equal(t, string(must(os.ReadFile(filepath.Join(s.Home, "sub/note")))), tt.want)
		}
	}
}
