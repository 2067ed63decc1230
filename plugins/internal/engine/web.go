package engine

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/frockhost/frockhost/internal/charset"
)

// textHelpers returns the Go functions that js/text.js calls.
func textHelpers(e *Engine) map[string]any {
	vm := e.vm
	return map[string]any{
		"encode": func(text string) goja.ArrayBuffer { return vm.NewArrayBuffer([]byte(text)) },
		// decoder returns a function that decodes a stream piece by piece, and gives null for invalid UTF-8 if fatal is set.
		"decoder": func(fatal, keepMark bool) func(piece goja.ArrayBuffer, last bool) goja.Value {
			stream := charset.NewUTF8Stream(fatal, keepMark)
			return func(piece goja.ArrayBuffer, last bool) goja.Value {
				text, err := stream.Decode(piece.Bytes(), last)
				if err != nil {
					return goja.Null()
				}
				return vm.ToValue(text)
			}
		},
		"toBase64": func(latin1 string) string {
			data := make([]byte, 0, len(latin1))
			for _, r := range latin1 {
				data = append(data, byte(r))
			}
			return base64.StdEncoding.EncodeToString(data)
		},
		"fromBase64": func(unpadded string) goja.Value {
			data, err := base64.RawStdEncoding.DecodeString(unpadded)
			if err != nil {
				return goja.Null()
			}
			var latin1 strings.Builder
			for _, b := range data {
				latin1.WriteRune(rune(b))
			}
			return vm.ToValue(latin1.String())
		},
	}
}

// cryptoHelpers returns the Go functions that js/crypto.js calls.
func cryptoHelpers(e *Engine) map[string]any {
	return map[string]any{"random": func(size int) goja.ArrayBuffer {
		data := make([]byte, size)
		rand.Read(data)
		return e.vm.NewArrayBuffer(data)
	}}
}

// abortHelpers returns the Go functions that js/abort.js calls.
func abortHelpers(e *Engine) map[string]any {
	return map[string]any{"setBackgroundTimeout": e.setTimer(background)}
}

// urlHelpers returns the Go functions that js/url.js calls.
func urlHelpers(e *Engine) map[string]any {
	vm := e.vm
	return map[string]any{
		"parse": func(ref, base string) goja.Value {
			u, err := whatwg.ParseRef(base, ref)
			if err != nil {
				return goja.Null()
			}
			return vm.ToValue(u)
		},
		"escape":   url.QueryEscape,
		"unescape": unescape,
	}
}

// unescape decodes percent escapes. As a browser does, and package url does not, it keeps malformed escapes as text.
func unescape(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if c, ok := escapeAt(text, i); ok {
			b.WriteByte(c)
			i += 2
		} else {
			b.WriteByte(text[i])
		}
	}
	return strings.ToValidUTF8(b.String(), "\uFFFD")
}

func escapeAt(text string, i int) (byte, bool) {
	if text[i] != '%' || i+2 >= len(text) {
		return 0, false
	}
	c, err := strconv.ParseUint(text[i+1:i+3], 16, 8)
	return byte(c), err == nil
}
