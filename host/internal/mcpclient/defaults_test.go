package mcpclient

import "testing"

func TestAnAcceptedFormGetsItsDefaults(t *testing.T) {
	const params = `{"requestedSchema": {"properties": {"a": {"default": true}, "b": {"default": 2}, "c": {}}}}`
	for result, want := range map[string]string{
		`{"action":"accept","content":{"a":false}}`: `{"action":"accept","content":{"a":false,"b":2}}`,
		`{"action":"accept"}`:                       `{"action":"accept","content":{"a":true,"b":2}}`,
		`{"action":"decline"}`:                      `{"action":"decline"}`,
	} {
		if got := withDefaults([]byte(params), []byte(result)); string(got) != want {
			t.Errorf("%s became %s, want %s", result, got, want)
		}
	}
}
