package main

import (
	"testing"

	"github.com/frockhost/frockhost/sdk/sdktest"
)

func TestCountWords(t *testing.T) {
	h := sdktest.New(t, newPlugin(), nil)
	for _, tc := range []struct {
		in   input
		want string
	}{
		{input{}, `{"words":0,"lines":0,"characters":0}`},
		{input{Text: "a b"}, `{"words":2,"lines":1,"characters":3}`},
		{input{Text: "déjà — vu\r\nit's\n"}, `{"words":3,"lines":2,"characters":16}`},
		{
			input{Text: "Or, to be. To BE? To", Top: 2},
			`{"words":6,"lines":1,"characters":20,"top":[{"word":"to","count":3},{"word":"be","count":2}]}`,
		},
		{
			input{Text: "b a", Top: 9},
			`{"words":2,"lines":1,"characters":3,"top":[{"word":"b","count":1},{"word":"a","count":1}]}`,
		},
	} {
		if res := h.Call("count_words", tc.in); res.IsError || res.Content != tc.want {
			t.Errorf("%+v: got %+v, want %s", tc.in, res, tc.want)
		}
	}
}

func TestNegativeTop(t *testing.T) {
	res := sdktest.New(t, newPlugin(), nil).Call("count_words", input{Text: "a", Top: -1})
	if !res.IsError || res.Content != "top must be 0 or more" {
		t.Errorf("got %+v, want an error about top", res)
	}
}
