package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

// sdktest confines nothing, so this test shows that the demo's read fails only because of the sandbox.
func TestPeekReadsWhenUnconfined(t *testing.T) {
	path := filepath.Join(t.TempDir(), "diary.txt")
	if err := os.WriteFile(path, []byte("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	if res := sdktest.New(t, newPlugin(), nil).Call("peek", input{Path: path}); res.IsError || res.Content != "private" {
		t.Errorf("got %+v, want the file's content", res)
	}
}
