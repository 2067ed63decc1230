package search

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/kljensen/snowball/english"
)

var (
	// wordPattern finds the words of prose, and of names such as read_file. In the scripts of Chinese and Japanese,
	// which put no spaces between words, each character counts as a word.
	wordPattern = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}]|[^\PL\p{Han}\p{Hiragana}\p{Katakana}]+|\p{N}+`)
	// humpPattern finds where a new word begins within one such as readFile or GitLab.
	humpPattern = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
)

var (
	urlPattern      = regexp.MustCompile(`\bhttps?://\S+|\b[\w.-]+\.(com|org|net|io)\b`)
	fileNamePattern = regexp.MustCompile(`[\w/-]*\.([a-z]\w{1,3})\b`)
)

// nameLiterals replaces each URL and file name in a query with a word for what it is, since no tool's description
// has the very name. A file's extension stays, as some tools are for one type of file.
func nameLiterals(query string) string {
	return fileNamePattern.ReplaceAllString(urlPattern.ReplaceAllString(query, " url "), " file $1 ")
}

// A stemmer remembers the stems of each word that it has seen, since tools' descriptions share most of their words.
type stemmer map[string][]string

// terms returns the stems of the words in text, without words as common as "the".
func (s stemmer) terms(text string) (terms []string) {
	for _, word := range wordPattern.FindAllString(text, -1) {
		if _, known := s[word]; !known {
			s[word] = stemsOf(word)
		}
		terms = append(terms, s[word]...)
	}
	return terms
}

// stemsOf returns the stem of a word, and those of its parts if it has any. So "gitlab" finds GitLab, and "file" finds
// readFile.
func stemsOf(word string) (stems []string) {
	forms := strings.Fields(humpPattern.ReplaceAllString(word, "$1 $2"))
	if len(forms) > 1 {
		forms = append(forms, word)
	}
	for _, form := range forms {
		if !english.IsStopWord(strings.ToLower(form)) {
			stems = append(stems, english.Stem(form, true))
		}
	}
	return stems
}

// wordsOfSchema returns the text in a schema that says what a tool does: the names of its properties, and its
// descriptions, titles and choices. JSON Schema's own keywords are left out.
func wordsOfSchema(schema []byte) string {
	var words strings.Builder
	for dec := jsontext.NewDecoder(bytes.NewReader(schema)); ; {
		token, err := dec.ReadToken()
		if err != nil { // The host has parsed the schema before, so this is its end.
			return words.String()
		}
		if token.Kind() != '"' {
			continue
		}
		word, at := token.String(), dec.StackPointer()
		within, n := dec.StackIndex(dec.StackDepth())
		isName, key, outerKey := within == '{' && n%2 == 1, at.LastToken(), at.Parent().LastToken()
		if isName && outerKey == "properties" || !isName && (key == "description" || key == "title" || outerKey == "enum") {
			words.WriteString(word + " ")
		}
	}
}
