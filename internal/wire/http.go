package wire

import (
	"maps"
	"net/http"
	"slices"
)

// EncodeHeader returns the fields of an HTTP header, sorted by name.
func EncodeHeader(h http.Header) []*HTTPHeader {
	var fields []*HTTPHeader
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			fields = append(fields, &HTTPHeader{Name: []byte(name), Value: []byte(value)})
		}
	}
	return fields
}

// DecodeHeader returns the HTTP header that holds fields, under their canonical names.
func DecodeHeader(fields []*HTTPHeader) http.Header {
	h := http.Header{}
	for _, f := range fields {
		h.Add(string(f.GetName()), string(f.GetValue()))
	}
	return h
}
