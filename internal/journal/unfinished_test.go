package journal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/internal/journal"
)

func TestRunWithNoEndIsUnfinished(t *testing.T) {
	db := memoryStore(t)
	w := openLog(t, db, "s")
	for _, step := range []struct {
		event journal.Data
		want  string
	}{
		{journal.RunStarted{Generation: "a"}, "a"},
		{journal.ToolRequested{CallID: "c", By: "hook"}, "a"},
		{journal.RunStarted{Generation: "b", Resumed: true}, "b"},
		{journal.ToolCompleted{CallID: "c"}, "b"},
		{journal.RunTerminal{}, ""},
		{journal.RunStarted{Generation: "c"}, "c"},
	} {
		w.Append(step.event)
		must(t, w.Flush(t.Context()))
		unfinished, generations, err := journal.Unfinished(t.Context(), db, "s")
		must(t, err)
		if unfinished != (step.want != "") || strings.Join(generations, ",") != step.want {
			t.Errorf("after %+v: %v, %q", step.event, unfinished, generations)
		}
	}
}

func TestOnlyACallThatMayHaveHadEffectsIsUnfinished(t *testing.T) {
	type log = []journal.Data
	request := journal.ToolRequested{CallID: "c", Generation: "g"}
	reads := journal.ToolStarted{CallID: "c", ReadOnly: true}
	nested, deeper := journal.ToolRequested{CallID: "n", ParentID: "c"}, journal.ToolRequested{CallID: "d", ParentID: "n"}
	for name, tc := range map[string]struct {
		log  log
		want bool
	}{
		"it waited for approval":     {log{request, journal.PermissionRequested{CallID: "c"}}, false},
		"it read":                    {log{request, reads, journal.BindingUsed{CallID: "c", Operation: "http.do"}}, false},
		"it read through a tunnel":   {log{request, reads, journal.BindingUsed{CallID: "c", Operation: journal.OperationProxy, Effect: true}}, false},
		"it read in a nested call":   {log{request, reads, nested, journal.ToolStarted{CallID: "n", ReadOnly: true}}, false},
		"it wrote and answered":      {log{request, journal.ToolStarted{CallID: "c"}, nested, journal.ToolCompleted{CallID: "c"}}, false},
		"it wrote":                   {log{request, journal.ToolStarted{CallID: "c"}}, true},
		"it is idempotent":           {log{request, journal.ToolStarted{CallID: "c", Idempotent: true}}, true},
		"it wrote and was asked for": {log{request, journal.ToolStarted{CallID: "c"}, request}, true},
		"its hook wrote":             {log{request, journal.BindingUsed{CallID: "c", Operation: "store.set", Effect: true}}, true},
		"a call far below it wrote":  {log{request, nested, deeper, journal.ToolStarted{CallID: "d"}, journal.ToolCompleted{CallID: "d"}}, true},
	} {
		db := memoryStore(t)
		w := openLog(t, db, "s")
		for _, event := range tc.log {
			w.Append(event)
		}
		must(t, w.Close())
		unfinished, generations, err := journal.Unfinished(t.Context(), db, "s")
		if err != nil || unfinished != tc.want || slices.Equal(generations, []string{"g"}) != tc.want {
			t.Errorf("%s: Unfinished = %v, %q, %v", name, unfinished, generations, err)
		}
	}
}
