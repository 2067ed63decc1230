package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Tools are ranked by BM25F. A word of the query counts for more the fewer tools have it, the more telling the field
// in which a tool has it, and the shorter that field is. Repeats of a word add less and less, so a server cannot
// crowd out the others by repeating one. A tool that lacks the word may have a relative from the thesaurus or the jargon,
// which counts for less. docs/search.md says how well this works, and how the numbers below were chosen.
const (
	saturation     = 1.2 // BM25's k1.
	lengthBias     = 0.5 // BM25's b.
	relativeWeight = 0.5 // What the closest relative counts for, beside the word itself.
	jargonWeight   = 0.8 // What a word's meaning in jargon.txt counts for.
)

// These are the fields of a tool that are searched.
const (
	nameField = iota
	packageField
	descriptionField
	schemaField
	fieldCount
)

var weights = [fieldCount]float64{nameField: 3, packageField: 1, descriptionField: 1, schemaField: 0.2}

// Rank returns the candidates that match a word of query, best first. A tool whose name is the whole query comes
// before all others.
func Rank(candidates []Candidate, query string) []Candidate {
	stems := stemmer{}
	x, scores := newIndex(candidates, stems), make([]float64, len(candidates))
	asked := stems.terms(nameLiterals(query))
	slices.Sort(asked)
	for _, term := range slices.Compact(asked) {
		// Each word of the query counts once for a tool, however many of its relatives the tool has.
		best := make([]float64, len(candidates))
		x.raise(best, term, 1)
		for relative, closeness := range relatives(term) {
			x.raise(best, relative, relativeWeight*closeness)
		}
		for _, meant := range jargon()[term] {
			x.raise(best, meant, jargonWeight)
		}
		for i := range scores {
			scores[i] += best[i]
		}
	}
	var order []int
	for i, c := range candidates {
		if strings.TrimSpace(query) == c.Name {
			scores[i] = math.Inf(1)
		}
		if scores[i] > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	found := make([]Candidate, len(order))
	for rank, i := range order {
		found[rank] = candidates[i]
	}
	return found
}

// An index holds, for each term, its weighted count in each tool that has it. Tools are known by their positions.
type index map[string]map[int]float64

func newIndex(candidates []Candidate, stems stemmer) index {
	tools := make([][fieldCount][]string, len(candidates))
	var meanLength [fieldCount]float64
	for i, c := range candidates {
		texts := [fieldCount]string{
			nameField: c.Name, packageField: c.Package + " " + c.About,
			descriptionField: c.Description, schemaField: wordsOfSchema(c.InputSchema),
		}
		for f, text := range texts {
			tools[i][f] = stems.terms(text)
			meanLength[f] += float64(len(tools[i][f])) / float64(len(candidates))
		}
	}
	x := index{}
	for i, fields := range tools {
		for f, terms := range fields {
			for _, term := range terms {
				if x[term] == nil {
					x[term] = map[int]float64{}
				}
				x[term][i] += weights[f] / (1 - lengthBias + lengthBias*float64(len(terms))/meanLength[f])
			}
		}
	}
	return x
}

// raise lifts each tool's entry in scores to what term is worth in that tool, times weight.
func (x index) raise(scores []float64, term string, weight float64) {
	having := float64(len(x[term]))
	rarity := math.Log(1 + (float64(len(scores))-having+0.5)/(having+0.5))
	for i, count := range x[term] {
		scores[i] = max(scores[i], weight*rarity*count/(saturation+count))
	}
}
