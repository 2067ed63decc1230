package api

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host/model"
)

func TestTheServerSaysWhetherToRetry(t *testing.T) {
	for _, tc := range []struct {
		status int
		advice string
		kind   model.ErrorKind
	}{
		{500, "", model.Transient}, {500, "false", model.Permanent}, {429, "false", model.Permanent},
		{400, "", model.Rejected}, {400, "true", model.Transient}, {400, "false", model.Rejected},
	} {
		expect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Should-Retry", tc.advice)
			w.WriteHeader(tc.status)
		}), tc.kind, "")
	}
}

// failureAt posts a body to an endpoint that is expected to fail.
func failureAt(t *testing.T, e *Endpoint, body string) *model.Error {
	t.Helper()
	_, err := Stream(t.Context(), e, body, func() {}, func(*struct{}) bool { return false })
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	return failure
}

func TestARefusedBodyIsNotSentAgain(t *testing.T) {
	for status, want := range map[int]int64{http.StatusBadRequest: 2, http.StatusInternalServerError: 3} {
		var received atomic.Int64
		e, err := New(testSpec, model.Config{Name: "m", BaseURL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			received.Add(1)
			w.WriteHeader(status)
		})})
		if err != nil {
			t.Fatal(err)
		}
		first := *failureAt(t, e, "a")
		_ = failureAt(t, e, "b")
		if again := *failureAt(t, e, "a"); again != first || received.Load() != want {
			t.Errorf("%d: %d requests, want %d; %+v, then %+v", status, received.Load(), want, first, again)
		}
	}
}

func TestASecretInAHeaderIsMaskedBeforeTheMessageIsCut(t *testing.T) {
	const secret = "tok-0123456789abcdefghij"
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		io.WriteString(w, strings.Repeat("x", 485)+r.Header.Get("X-Token"))
	})
	for _, mask := range []func(string) string{nil, strings.NewReplacer(secret, "[secret:t]").Replace} {
		e, err := New(testSpec, model.Config{Name: "m", BaseURL: url, Headers: map[string]string{"x-token": secret}, Mask: mask})
		if err != nil {
			t.Fatal(err)
		}
		if got := failureAt(t, e, "").Message; strings.Contains(got, secret[:10]) != (mask == nil) {
			t.Errorf("the message is %s", got)
		}
	}
}

func TestAHeaderMayCarryTheKeyButNoLineBreak(t *testing.T) {
	if _, err := New(testSpec, model.Config{Name: "m", Headers: map[string]string{"Authorization": "Bearer a"}}); err != nil {
		t.Error(err)
	}
	_, err := New(testSpec, model.Config{Name: "m", Headers: map[string]string{"Authorization": key + "\nb"}})
	if err == nil || !strings.Contains(err.Error(), "line break") || strings.Contains(err.Error(), key) {
		t.Errorf("got %v", err)
	}
}
