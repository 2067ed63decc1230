package secret

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Masker masks a vault's secrets in text from one source. It masks every value that could not be ordinary
// text. It masks a plain value, as [IsPlain] defines it, only if the source was given that secret. The zero
// Masker masks nothing. A Masker is safe for concurrent use.
type Masker struct {
	vault *Vault
	// given names the secrets that the source of the text was given.
	given []string
}

// TokensOnly returns a masker that masks no plain value, such as a short word or number, whoever was given it.
func (m Masker) TokensOnly() Masker { return m.vault.With() }

// Except returns a masker for the reply to input. If input already contains a secret that could be ordinary text,
// such as a short word, then that word is ordinary text in this exchange, and the returned masker leaves it as it
// is.
func (m Masker) Except(input []byte) Masker {
	if len(m.given) == 0 {
		return m
	}
	found := m.find(strings.ToValidUTF8(string(input), " "))
	m.given = slices.DeleteFunc(slices.Clone(m.given), func(name string) bool {
		return slices.ContainsFunc(found, func(s span) bool { return s.form.kind != tokenForm && s.form.name == name })
	})
	return m
}

// Margin returns how many bytes [Masker.Excerpt] needs to see on each side of an excerpt. It is zero
// if there is no value to mask.
func (m Masker) Margin() int {
	x := m.vault.current()
	if x == nil {
		return 0
	}
	return x.margin
}

func (m Masker) find(text string) []span {
	if m.Margin() == 0 {
		return nil
	}
	// Very short secrets are looked for only in valid UTF-8, since in binary data a byte or two would look like
	// a whole word all the time.
	words := len(m.given) > 0 && utf8.ValidString(text)
	return m.vault.current().find(text, func(f *form) bool {
		return f.kind == tokenForm || (f.kind == plainForm || f.kind == wordForm && words) && slices.Contains(m.given, f.name)
	})
}

// Holds reports whether data holds a secret that this masker would mask.
func (m Masker) Holds(data []byte) bool { return m.Margin() > 0 && len(m.find(string(data))) > 0 }

// Mask replaces each secret in text with its mask. If text is a JSON object, array or string, or a series of
// them, the result is valid JSON too.
func (m Masker) Mask(text string) string { return m.mask(text, m.find(text), isDocument(text)) }

// MaskJSON is Mask for text that is known to be JSON, and so may be a bare number.
func (m Masker) MaskJSON(text string) string { return m.mask(text, m.find(text), true) }

// MaskBytes is Mask for bytes. It does not change data, which it returns if there is nothing to mask.
func (m Masker) MaskBytes(data []byte) []byte {
	if m.Margin() == 0 {
		return data
	}
	text := string(data)
	spans := m.find(text)
	if len(spans) == 0 {
		return data
	}
	return []byte(m.mask(text, spans, isDocument(text)))
}

func (m Masker) mask(text string, spans []span, mayBeJSON bool) string {
	if len(spans) == 0 {
		return text
	}
	if mayBeJSON {
		masked, ok := m.replaceInJSON(text, spans)
		if ok {
			return masked
		}
	}
	return replace(text, spans)
}

// Excerpt returns text[from:to] with a mask in place of each secret that lies wholly or partly in that range.
// text must extend [Masker.Margin] bytes beyond each end of the range, or to the end of the data that it was
// taken from.
func (m Masker) Excerpt(text string, from, to int) string {
	return m.mask(text[from:to], within(m.find(text), from, to), isDocument(text[from:to]))
}

// Settled returns the length of text without any suffix that could still turn out to be the start of a secret.
func (m Masker) Settled(text string) int {
	if m.Margin() == 0 {
		return len(text)
	}
	return len(text) - m.vault.current().undecided(text)
}

// within returns the parts of spans that lie between the offsets from and to, with their offsets made relative
// to from.
func within(spans []span, from, to int) []span {
	var inside []span
	for _, s := range spans {
		if s.start >= to {
			break
		}
		s.start, s.end = max(s.start, from)-from, min(s.end, to)-from
		if s.start < s.end {
			inside = append(inside, s)
		}
	}
	return inside
}

func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.start])
		out.WriteString(MaskOf(s.form.name))
		done = s.end
	}
	out.WriteString(text[done:])
	return out.String()
}

// A Stream masks text that arrives in pieces. It holds back only a suffix that could still turn out to be the
// start of a secret.
type Stream struct {
	Masker  Masker
	pending string
}

// Next takes the next piece of text, and returns the masked text that is safe to show now.
func (s *Stream) Next(piece string) string {
	if s.Masker.Margin() == 0 {
		return piece
	}
	text := s.pending + piece
	spans := s.Masker.find(text)
	cut := s.Masker.Settled(text)
	for _, found := range spans {
		if found.start < cut && cut < found.end {
			cut = found.start
		}
	}
	s.pending = text[cut:]
	return replace(text[:cut], within(spans, 0, cut))
}

// Flush returns the text that was held back, masked. It is called after the last piece.
func (s *Stream) Flush() string {
	text := s.pending
	s.pending = ""
	return replace(text, s.Masker.find(text))
}
