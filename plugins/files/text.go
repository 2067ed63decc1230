package files

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	bom       = "\uFEFF"
	sniffSize = 8 << 10
)

// utf16Order returns the byte order that data's BOM gives, or nil if it is not UTF-16.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return binary.BigEndian
	}
	return nil
}

// decode turns UTF-16 into UTF-8, BOM and all, and leaves anything else as it is.
func decode(data []byte) []byte {
	order := utf16Order(data)
	if order == nil {
		return data
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// encode undoes decode.
func encode(text string, order binary.ByteOrder) []byte {
	if order == nil {
		return []byte(text)
	}
	units := utf16.Encode([]rune(text))
	data := make([]byte, 2*len(units))
	for i, unit := range units {
		order.PutUint16(data[2*i:], unit)
	}
	return data
}

func isBinary(decoded []byte) bool {
	return bytes.IndexByte(decoded[:min(len(decoded), sniffSize)], 0) >= 0
}

// boundary returns the nearest offset at or before i that does not split a character.
func boundary(text []byte, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for back := 1; back < utf8.UTFMax && i > 0 && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return max(i, 0)
}

func printable(text []byte) string { return string(bytes.ToValidUTF8(text, []byte("\uFFFD"))) }
