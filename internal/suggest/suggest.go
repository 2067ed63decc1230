// Package suggest finds the word that a user probably meant.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxWord bounds the quadratic edit distance. Nobody mistypes a longer word.
const maxWord = 256

// Closest returns the candidate nearest to word, ignoring case, if one is near
// enough to be a slip of the hand. The order of among does not matter.
func Closest(word string, among []string) (string, bool) {
	if word == "" || len(word) > maxWord {
		return "", false
	}
	word = strings.ToLower(word)
	best, least := "", max(1, utf8.RuneCountInString(word)/3)+1
	for _, candidate := range among {
		if len(candidate) > maxWord {
			continue
		}
		d := distance(word, strings.ToLower(candidate))
		if d < least || d == least && candidate < best {
			best, least = candidate, d
		}
	}
	return best, best != ""
}

// Hint returns ` (did you mean "x"?)` to append to an error, or "".
func Hint(word string, among []string) string {
	if best, ok := Closest(word, among); ok && best != word {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	return ""
}

// distance is the edit distance, but two swapped neighbours are one slip.
func distance(a, b string) int {
	if len(a) == len(b) {
		for i := 1; i < len(a); i++ {
			if a[i-1] == b[i-1] {
				continue
			}
			if a[i-1] == b[i] && a[i] == b[i-1] && a[i+1:] == b[i+1:] {
				return 1
			}
			break
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
