//go:build ignore

// This program writes thesaurus.gz from the WordNet 3.0 files in the folder that it is given. thesaurus.go describes
// the format.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kljensen/snowball/english"
)

// A sense is one of WordNet's sets of synonyms.
type sense struct {
	stems      []string
	neighbours []string // The offsets of the next broader and narrower senses.
}

// These of WordNet's lexicographer files name animals, parts of the body, food, people, plants and substances. They
// are a large part of WordNet, and have little to do with tools.
var leftOut = []string{"05", "08", "13", "18", "20", "27"}

// plainWord matches a lemma that is one word, and not a name.
var plainWord = regexp.MustCompile(`^[a-z]+$`)

// minCloseness leaves out the remote senses of words that have many.
const minCloseness = 2

func main() {
	related := map[string]map[string]int{}
	for _, part := range []string{"noun", "verb", "adj"} {
		senses := readSenses(filepath.Join(os.Args[1], "data."+part))
		for _, f := range records(filepath.Join(os.Args[1], "index."+part)) {
			if !plainWord.MatchString(f[0]) {
				continue
			}
			stem := english.Stem(f[0], true)
			if related[stem] == nil {
				related[stem] = map[string]int{}
			}
			relate := func(s sense, weight float64) {
				closeness := int(math.Round(9 * weight))
				for _, other := range s.stems {
					if other != stem && closeness >= minCloseness {
						related[stem][other] = max(related[stem][other], closeness)
					}
				}
			}
			// A word's record ends with its senses, the most usual first.
			for rank, offset := range f[len(f)-number(f[2], 10):] {
				weight := 1 / math.Sqrt(float64(1+rank))
				relate(senses[offset], weight)
				for _, neighbour := range senses[offset].neighbours {
					relate(senses[neighbour], weight/2)
				}
			}
		}
	}
	if err := write(related); err != nil {
		log.Fatal(err)
	}
}

// readSenses returns the senses in a data file, by their offsets.
func readSenses(path string) map[string]sense {
	senses := map[string]sense{}
	for _, f := range records(path) {
		if slices.Contains(leftOut, f[1]) {
			continue
		}
		var s sense
		lemmas := number(f[3], 16)
		for i := range lemmas {
			if word, _, _ := strings.Cut(f[4+2*i], "("); plainWord.MatchString(word) {
				s.stems = append(s.stems, english.Stem(word, true))
			}
		}
		pointers := f[4+2*lemmas:]
		for i := range number(pointers[0], 10) {
			if kind := pointers[1+4*i]; kind == "@" || kind == "~" {
				s.neighbours = append(s.neighbours, pointers[2+4*i])
			}
		}
		senses[f[0]] = s
	}
	return senses
}

// records returns the fields of each line of a file, except for the lines of its licence.
func records(path string) (all [][]string) {
	data, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if line[0] != ' ' {
			all = append(all, strings.Fields(line))
		}
	}
	return all
}

func number(field string, base int) int {
	n, err := strconv.ParseInt(field, base, 0)
	if err != nil {
		log.Fatal(err)
	}
	return int(n)
}

func write(related map[string]map[string]int) error {
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	for _, stem := range slices.Sorted(maps.Keys(related)) {
		if len(related[stem]) == 0 {
			continue
		}
		fmt.Fprint(w, stem)
		for _, other := range slices.Sorted(maps.Keys(related[stem])) {
			fmt.Fprintf(w, " %s%d", other, related[stem][other])
		}
		fmt.Fprintln(w)
	}
	return errors.Join(w.Close(), os.WriteFile("thesaurus.gz", packed.Bytes(), 0o644))
}
