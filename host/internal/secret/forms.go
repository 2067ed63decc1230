package secret

import (
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A form is one way in which a secret's value, or its mask, can be spelt.
type form struct {
	entry
	text string
	kind formKind
}

type formKind int

const (
	// tokenForm is a spelling of a secret that cannot be mistaken for ordinary text, and so is masked everywhere.
	tokenForm formKind = iota
	// plainForm is a spelling of a secret that could be ordinary text, such as a short word. It is masked only in
	// text from a package that was given the secret.
	plainForm
	// wordForm is like plainForm, for a value so short that it matches only as a whole word.
	wordForm
	// maskForm spells a secret's mask, such as [secret:name], and not its value.
	maskForm
)

// formsOf returns all the spellings of a secret's mask and of its value that masking looks for.
func formsOf(e entry) []form {
	var forms []form
	add := func(kind formKind, texts ...string) {
		slices.Sort(texts)
		for _, text := range slices.Compact(texts) {
			forms = append(forms, form{e, text, kind})
		}
	}
	add(maskForm, MaskOf(e.name), url.QueryEscape(MaskOf(e.name)), url.PathEscape(MaskOf(e.name)))
	switch {
	case e.value == "":
	case utf8.RuneCountInString(e.value) < minDistinct:
		add(wordForm, e.value)
	case IsPlain(e.value):
		add(plainForm, encodings(e.value)...)
	default:
		distinct, ordinary := linesOf(e.value)
		add(tokenForm, slices.Concat(encodings(e.value), distinct)...)
		add(plainForm, ordinary...)
	}
	return forms
}

// encodings returns value as it is, and in each of the encodings in which servers and programs commonly echo
// it.
func encodings(value string) []string {
	// The error for invalid UTF-8 is ignored, since AppendQuote replaces those bytes as any JSON encoder would.
	inJSON, _ := jsontext.AppendQuote(nil, value)
	inGo, inQuery := strconv.Quote(value), url.QueryEscape(value)
	inHostName := value
	if inQuery == value {
		inHostName = strings.ToLower(value) // A value with no special character can be part of a name, which loses its case.
	}
	return slices.Concat([]string{
		value, inHostName, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1], html.EscapeString(value),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(value),
		strings.ReplaceAll(strings.ReplaceAll(value, "\r\n", "\n"), "\n", "\r\n"), strings.ReplaceAll(value, "\r\n", "\n"),
	}, inBase64(base64.RawStdEncoding, value), inBase64(base64.RawURLEncoding, value))
}

// inBase64 returns value in base64, both on its own and as it appears inside a longer encoded text, such as the
// user:password of a Basic header. Inside a longer text the value starts at one of three offsets within a group
// of bytes. The characters at its two ends then depend on its neighbours, so they are left out.
func inBase64(encoding *base64.Encoding, value string) []string {
	// An encoding shorter than minLength would occur by chance in a large encoded file, so it is not searched
	// for.
	const minLength = 8
	texts := []string{encoding.EncodeToString([]byte(value))}
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
		own := encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
		if len(own) >= minLength {
			texts = append(texts, own)
		}
	}
	return texts
}

const longPart, shortPart = 16, 8

var (
	// fieldLine matches a line of JSON, YAML or a .env file that gives a name a value. It does not take the =
	// that pads base64 for an assignment.
	fieldLine = regexp.MustCompile(`^(?:export )?"?([\w.-]+)(?:"\s*:|:\s|\s*=)\s*["']?([^=].*?)["']?,?$`)
	// secretField matches the field names, such as "password", whose value counts as a secret even if it has
	// only letters.
	secretField = regexp.MustCompile(`(?i)(key|secret|token|pass(word|phrase)?|pwd)$`)
)

// linesOf splits a secret that has several lines into parts to mask separately, since programs indent, filter and
// log text line by line. The parts in distinct are secrets by themselves, and are masked everywhere. Those in
// ordinary could be a key file's syntax or its public settings, and are masked only in text from a package that
// was given the secret. A PEM marker line is in neither list.
func linesOf(value string) (distinct, ordinary []string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		field := fieldLine.FindStringSubmatch(line)
		switch {
		case line == value || len(line) < minDistinct || strings.HasPrefix(line, "-----"):
		case field != nil && isSecretField(field[1], field[2]):
			// The field's value may itself have several lines, as a PEM key in a JSON string does.
			within, _ := linesOf(strings.ReplaceAll(field[2], `\n`, "\n"))
			distinct = slices.Concat(distinct, within, field[2:])
		case field == nil && (len(line) >= longPart || isTokenLike(line)):
			distinct = append(distinct, line)
		default:
			ordinary = append(ordinary, line)
		}
	}
	return distinct, ordinary
}

func isSecretField(name, value string) bool {
	isAddress := strings.Contains(value, "://") && !strings.ContainsAny(value, "@?")
	return secretField.MatchString(name) && !IsPlain(value) || len(value) >= longPart && isTokenLike(value) && !isAddress
}

func isTokenLike(text string) bool {
	return len(text) >= shortPart && !IsPlain(text) && strings.ContainsFunc(text, unicode.IsDigit) && !strings.Contains(text, " ")
}
