package script_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/model"
)

func TestEachSubagentHasItsOwnReplies(t *testing.T) {
	p := mustLoad(t, "replies: [parent]\nagents: {kid: [first, second]}")
	for _, c := range []struct {
		agent string
		turn  int
		want  string
	}{
		{"kid", 0, "first"}, {"", 0, "parent"}, {"kid", 1, "second"}, {"kid", 0, "first"},
		{"kid", 2, "needs reply 3, and agents.kid in"}, {"other", 0, "needs reply 1, and agents.other in"},
	} {
		reply, err := p.Stream(t.Context(), &model.Request{Agent: c.agent, Turn: c.turn}, ignore)
		if got := fmt.Sprint(reply, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
