package commands

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/internal/secret"
)

func capture(vault *secret.Vault, stream string, chunk int) (*output, string, int64) {
	o := newOutput(vault.With())
	for part := range slices.Chunk([]byte(stream), chunk) {
		_, _ = o.Write(part)
	}
	text, omitted := o.text()
	return o, text, omitted
}

func TestOutputKeepsBothEnds(t *testing.T) {
	var numbers bytes.Buffer
	for i := range 100_000 {
		fmt.Fprintln(&numbers, i)
	}
	const limit = headSize + tailSize
	for _, size := range []int{0, headSize + 1, limit, limit + 1, limit + 9, 2 * limit, numbers.Len()} {
		stream := numbers.String()[:size]
		want := stream
		if size > limit {
			want = fmt.Sprintf("%s\n[%d bytes omitted]\n%s", stream[:headSize], size-limit, stream[size-tailSize:])
		}
		for _, chunk := range []int{7, 4096, 1 << 20} {
			o, got, omitted := capture(&secret.Vault{}, stream, chunk)
			if got != want || omitted != int64(max(0, size-limit)) || len(o.head)+len(o.tail) > 2*limit {
				t.Errorf("%d bytes in chunks of %d: got %d, omitted %d, held %d", size, chunk, len(got), omitted, len(o.head)+len(o.tail))
			}
		}
	}
}

func TestTheLatestLineIsWholeAndMasked(t *testing.T) {
	var vault secret.Vault
	vault.Remember("key", "XXYYZZ-1\nXXYYZZ-2\nXXYYZZ-3")
	for stream, want := range map[string]string{
		"":                                     "",
		"one\ntwo\n \nthr":                     "two",
		"10%\r20%\r30":                         "20%",
		"one\r\ntwo\r\n":                       "two",
		"one\nXXYYZZ-1\nXXYYZZ-2\n":            "one",
		"one\nXXYYZZ-1\nXXYYZZ-2\nXXYYZZ-3!\n": "[secret:key]!",
		strings.Repeat("x", 2000) + "\n":       "",
		strings.Repeat("line\n", 50_000) + "last\n": "last",
		"first\n" + strings.Repeat("x", 200_000):    "",
	} {
		o, _, _ := capture(&vault, stream, 1000)
		if got, size := o.latestLine(); got != want || size != int64(len(stream)) {
			t.Errorf("%.40q: got %q after %d bytes, want %q", stream, got, size, want)
		}
	}
}

func TestNoCutSplitsASecretOrACharacter(t *testing.T) {
	const value = "XXYYZZ-XXYYZZ"
	var vault secret.Vault
	vault.Remember("k", value)
	for shift := range len(value + "€€") {
		pad := strings.Repeat(".", shift)
		_, got, omitted := capture(&vault, pad+strings.Repeat(value+"€€", 6000)+pad, 1000)
		if i := strings.IndexAny(got, "XYZ-\uFFFD"); i >= 0 || omitted == 0 || !strings.Contains(got, "[secret:k]") {
			t.Errorf("shifted by %d, with %d omitted: %.40q", shift, omitted, got[max(i, 0):])
		}
	}
}
