package manage

import (
	"strings"
	"testing"
)

func TestAnExceptedToolStaysOutUnderWhateverNameTheHostGivesIt(t *testing.T) {
	long := strings.Repeat("a", 70)
	for excepted, tool := range map[string]string{
		"wipe": "wipe", "wipe_*": "wipe_all", "wipe.all": "wipe_all", "2fa": "tool_2fa", "a.b": "a_b_0123abcd", long: long[:55] + "_0123abcd",
	} {
		choice := ToolChoice{Except: []string{excepted}}
		if choice.Admits(tool) || !choice.Admits("show") {
			t.Errorf("excepting %s admits %s, or leaves out another tool", excepted, tool)
		}
	}
	if (ToolChoice{Only: []string{}}).Admits("show") {
		t.Error("an empty list admits a tool")
	}
}
