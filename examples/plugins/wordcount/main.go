// Wordcount is a plugin with one tool, which counts what language models count badly.
package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/frockhost/frockhost/sdk"
)

func main() { newPlugin().Serve() }

func newPlugin() *sdk.Plugin {
	p := sdk.New("wordcount", "1.0.0")
	sdk.AddTool(p, sdk.Tool{
		Name:        "count_words",
		Description: "Count the words, lines and characters in a text, and list its most frequent words.",
		ReadOnly:    true,
	}, countWords)
	return p
}

// The tool's schemas are inferred from these types.
type (
	input struct {
		Text string `json:"text" jsonschema:"The text to count."`
		Top  int    `json:"top,omitempty" jsonschema:"How many of the most frequent words to list."`
	}
	output struct {
		Words      int         `json:"words"`
		Lines      int         `json:"lines"`
		Characters int         `json:"characters"`
		Top        []frequency `json:"top,omitempty"`
	}
	frequency struct {
		Word  string `json:"word"`
		Count int    `json:"count"`
	}
)

func countWords(_ context.Context, in input) (output, error) {
	if in.Top < 0 {
		return output{}, errors.New("top must be 0 or more")
	}
	out := output{Characters: utf8.RuneCountInString(in.Text)}
	for range strings.Lines(in.Text) {
		out.Lines++
	}
	words := split(in.Text)
	out.Words = len(words)
	if in.Top > 0 {
		ranked := rank(words)
		out.Top = ranked[:min(in.Top, len(ranked))]
	}
	return out, nil
}

// split returns the words of text, which white space separates, without the punctuation around each.
func split(text string) []string {
	var words []string
	for field := range strings.FieldsSeq(text) {
		if word := strings.TrimFunc(field, unicode.IsPunct); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// rank orders words by how often they occur, whatever their case. Each word keeps its first spelling, and ties keep their order.
func rank(words []string) []frequency {
	var ranked []frequency
	index := map[string]int{}
	for _, word := range words {
		key := strings.ToLower(word)
		i, seen := index[key]
		if !seen {
			i, index[key] = len(ranked), len(ranked)
			ranked = append(ranked, frequency{Word: word})
		}
		ranked[i].Count++
	}
	slices.SortStableFunc(ranked, func(a, b frequency) int { return cmp.Compare(b.Count, a.Count) })
	return ranked
}
