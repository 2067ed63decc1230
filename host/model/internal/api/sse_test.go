package api

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func collect(r io.Reader, limit int) (events []string, err error) {
	for data, err := range eventData(r, limit) {
		if err != nil {
			return events, err
		}
		events = append(events, string(data))
	}
	return events, nil
}

var streams = map[string][]string{
	"event: a\ndata: 1\n\ndata:2\n\n":       {"1", "2"},
	"\uFEFFdata: é\r\ndata: b\r\n\r\n":      {"é\nb"},
	"data: 1\r\rdata: 2\r\r":                {"1", "2"},
	": ping\n\nid: 3\n\ndata\n\ndata: a: b": {"", "a: b"},
}

func TestEventData(t *testing.T) {
	for stream, want := range streams {
		if got, err := collect(strings.NewReader(stream), 100); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", stream, got, err, want)
		}
	}
}

func TestAStreamIsLimited(t *testing.T) {
	for limit, want := range map[int]error{9: errStreamTooLarge, 10: nil} {
		if _, err := collect(strings.NewReader("data: 1234"), limit); !errors.Is(err, want) {
			t.Errorf("limit %d: got %v, want %v", limit, err, want)
		}
	}
}

func TestBrokenStreamYieldsNoPartialEvent(t *testing.T) {
	got, err := collect(io.MultiReader(strings.NewReader("data: 1\n\ndata: 2"), iotest.ErrReader(io.ErrUnexpectedEOF)), 100)
	if !slices.Equal(got, []string{"1"}) || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzEventData checks that the way in which a stream is split into reads never changes its events.
func FuzzEventData(f *testing.F) {
	for stream := range streams {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, err := collect(strings.NewReader(stream), len(stream))
		split, splitErr := collect(iotest.OneByteReader(strings.NewReader(stream)), len(stream))
		if err != nil || splitErr != nil || !slices.Equal(whole, split) {
			t.Errorf("whole: %q, %v; split: %q, %v", whole, err, split, splitErr)
		}
	})
}
