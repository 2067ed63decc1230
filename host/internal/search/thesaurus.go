package search

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
	"slices"
	"strings"
	"sync"
)

//go:generate go run thesaurus_gen.go /usr/share/wordnet

// packedThesaurus is derived from Princeton's WordNet 3.0, under LICENSE.wordnet. Its
// lines are sorted. Each has a stem, and then the stems of that word's synonyms and of the next broader and narrower
// words. Each of those ends with a digit that says how close it is, up to 9.
//
//go:embed thesaurus.gz
var packedThesaurus []byte

// thesaurus returns the lines of the thesaurus. A host that never searches never unpacks it.
var thesaurus = sync.OnceValue(func() []string {
	r, err := gzip.NewReader(bytes.NewReader(packedThesaurus))
	if err != nil {
		panic(err) // The data is part of the program.
	}
	text, err := io.ReadAll(r)
	if err != nil {
		panic(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
})

//go:embed jargon.txt
var jargonText string

// jargon maps the stem of a word that users say to the stems that tools use for it.
var jargon = sync.OnceValue(func() map[string][]string {
	meanings := map[string][]string{}
	for line := range strings.Lines(jargonText) {
		said, meant, _ := strings.Cut(line, ":")
		if strings.HasPrefix(line, "#") {
			continue
		}
		for _, stem := range (stemmer{}).terms(said) {
			meanings[stem] = append(meanings[stem], stemmer{}.terms(meant)...)
		}
	}
	return meanings
})

// relatives returns the stems that are close in meaning to stem, each with its closeness, which is at most 1.
func relatives(stem string) map[string]float64 {
	lines := thesaurus()
	i, _ := slices.BinarySearch(lines, stem+" ")
	if i == len(lines) || !strings.HasPrefix(lines[i], stem+" ") {
		return nil
	}
	related := map[string]float64{}
	for _, entry := range strings.Fields(lines[i])[1:] {
		last := len(entry) - 1
		related[entry[:last]] = float64(entry[last]-'0') / 9
	}
	return related
}
