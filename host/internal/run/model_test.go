package run

import (
	"testing"
	"time"

	"github.com/frockhost/frockhost/internal/composition"
)

func TestAHostedModelMayBeSilentForLessTimeThanALocalOne(t *testing.T) {
	for _, tc := range []struct {
		model composition.Model
		want  time.Duration
	}{
		{composition.Model{}, 5 * time.Minute},
		{composition.Model{BaseURL: "https://models.example/v1"}, 5 * time.Minute},
		{composition.Model{BaseURL: "http://127.0.0.1:11434/v1"}, 10 * time.Minute},
		{composition.Model{StallTimeout: time.Hour}, time.Hour},
	} {
		if got := stallTimeoutOf(tc.model); got != tc.want {
			t.Errorf("%+v: got %v, want %v", tc.model, got, tc.want)
		}
	}
}

func TestMendsLapseWithAnySettingThatAnAPISees(t *testing.T) {
	unchanged := targetOf(composition.Model{})
	for _, m := range []composition.Model{
		{Provider: "p"}, {Name: "n"}, {BaseURL: "u"}, {API: "chat"}, {Effort: "low"},
		{MaxTokens: 1}, {ContextWindow: 1}, {Headers: map[string]string{"A": "b"}},
	} {
		if targetOf(m) == unchanged {
			t.Errorf("mends outlive a change to %+v", m)
		}
	}
	if targetOf(composition.Model{StallTimeout: time.Hour, Headers: map[string]string{}}) != unchanged {
		t.Error("mends lapse with a setting that no API sees")
	}
}
