package host_test

import (
	"os"
	"testing"
	"time"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/protect"
)

func TestWatchLoadsAFileThatAPackageWroteOnlyAfterASave(t *testing.T) {
	t.Parallel()
	s := hosttest.New(t, onlyA, lone("a"))
	h := s.Start()
	s.Write("draft", []byte("version: 1\npackages: [{source: ./a, prefix: x_}]"))
	draft, err := os.Open(s.Path("draft"))
	check(t, err)
	defer draft.Close()
	if err := protect.Mark(draft); err != nil {
		t.Skip("no file can be marked here:", err)
	}
	check(t, os.Rename(draft.Name(), s.File))
	next := watched(t, h, false)
	hosttest.Contains(t, next(host.NoticeProblem), "last valid one stays in force", "a package wrote to this file")
	h.Run(nil).Call("a", "{}").OK()

	check(t, os.Chtimes(s.File, time.Time{}, time.Now().Add(time.Second))) // A new modification time stands for the user saving the file unchanged.
	next(host.NoticeChanged)
	h.Run(nil).Call("x_a", "{}").OK()
}
