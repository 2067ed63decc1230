package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/frockhost/frockhost/sdk"
)

type (
	recallInput struct {
		Query string `json:"query,omitempty" jsonschema:"Words to look for in topics and notes."`
		Limit int    `json:"limit,omitempty" jsonschema:"The most topics to return. The default is 10."`
	}
	recallOutput struct {
		Notes []note `json:"notes"`
		More  int    `json:"more,omitempty" jsonschema:"How many more topics match."`
	}
)

func recall(ctx context.Context, in recallInput) (recallOutput, error) {
	if in.Limit < 0 {
		return recallOutput{}, errors.New("limit must be 1 or more")
	}
	words := strings.FieldsFunc(normal(in.Query), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) })
	notes, scores := []note{}, map[string]int{}
	for entry, err := range sdk.StoreList(ctx, keyPrefix) {
		var n note
		if err == nil {
			err = json.Unmarshal(entry.Value, &n)
		}
		if err != nil {
			return recallOutput{}, err
		}
		scores[n.Topic] = n.score(words)
		if scores[n.Topic] > 0 || len(words) == 0 {
			notes = append(notes, n)
		}
	}
	slices.SortStableFunc(notes, func(a, b note) int {
		return cmp.Or(scores[b.Topic]-scores[a.Topic], b.Updated.Compare(a.Updated))
	})
	shown := min(cmp.Or(in.Limit, 10), len(notes))
	return recallOutput{Notes: notes[:shown], More: len(notes) - shown}, nil
}

// score counts how many of the query's words the note holds. A word in the note's topic counts twice.
func (n note) score(words []string) (score int) {
	text := strings.ToLower(n.Text)
	for _, word := range words {
		if strings.Contains(n.Topic, word) {
			score += 2
		} else if strings.Contains(text, word) {
			score++
		}
	}
	return score
}
