package engine

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/text"
)

// textHelpers are those of js/text.js.
func textHelpers(e *Engine) map[string]any {
	vm := e.vm
	return map[string]any{
		"encode": func(text string) goja.ArrayBuffer { return vm.NewArrayBuffer([]byte(text)) },
		// decoder returns a function that decodes a stream piece by piece, and gives null for what it refuses.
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

// cryptoHelpers are those of js/crypto.js.
func cryptoHelpers(e *Engine) map[string]any {
	return map[string]any{"random": func(size int) goja.ArrayBuffer {
		data := make([]byte, size)
		rand.Read(data)
		return e.vm.NewArrayBuffer(data)
	}}
}

// abortHelpers are those of js/abort.js.
func abortHelpers(e *Engine) map[string]any {
	return map[string]any{"setBackgroundTimeout": e.setTimer(background)}
}

// urlHelpers are those of js/url.js.
func urlHelpers(e *Engine) map[string]any {
	vm := e.vm
	return map[string]any{
		"parse": func(ref, base string) goja.Value {
			parts, ok := splitURL(ref, base)
			if !ok {
				return goja.Null()
			}
			return vm.ToValue(parts)
		},
		"escape":   escape,
		"unescape": unescape,
	}
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ftp": "21"}

// splitURL resolves ref against base, if there is one, and gives the parts under the URL standard's
// names. Unlike a browser it leaves international host names and odd forms of addresses as they are.
func splitURL(ref, base string) (map[string]string, bool) {
	u, err := text.ParseURL(ref)
	if err != nil {
		return nil, false
	}
	from := u
	if base != "" {
		if from, err = text.ParseURL(base); err != nil {
			return nil, false
		}
	}
	if !from.IsAbs() || !u.IsAbs() && from.Opaque != "" {
		return nil, false
	}
	u = from.ResolveReference(u)
	path, port := cmp.Or(u.Opaque, u.EscapedPath()), u.Port()
	host := strings.ToLower(strings.TrimSuffix(u.Host, ":"+port))
	if port != "" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return nil, false
		}
		port = strconv.FormatUint(n, 10)
	}
	if usual, special := defaultPorts[u.Scheme]; special {
		if host == "" {
			return nil, false
		}
		if path = cmp.Or(path, "/"); port == usual {
			port = ""
		}
	}
	username, password, _ := strings.Cut(u.User.String(), ":")
	return map[string]string{
		"protocol": u.Scheme + ":", "username": username, "password": password, "hostname": host, "port": port,
		"pathname": path, "query": u.RawQuery, "fragment": u.EscapedFragment(),
	}, true
}

// escape percent-encodes what no part of a URL may hold, and the bytes in also.
func escape(text, also string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte(`"<>`+also, c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// unescape decodes percent escapes, and keeps those that are malformed.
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
