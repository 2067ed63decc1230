package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

var (
	// scalar matches the next string or number in valid JSON. A key comes with its colon.
	scalar    = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:\s*)?|-?[0-9][0-9.eE+-]*`)
	secretKey = regexp.MustCompile(secretName + `$`)
)

// redact masks the secrets in content that may be JSON without saying so, such as a file's.
func (r redactor) redact(content string) string {
	start := strings.TrimLeft(content, " \t\r\n")
	if start != "" && strings.Contains(`{["`, start[:1]) && json.Valid([]byte(content)) {
		return r.maskJSON(content)
	}
	return r.maskText(content)
}

// maskJSON masks one decoded value at a time, so that no escape hides a secret and no match
// swallows a quote. doc must be valid. It keeps its layout, and a masked number becomes a string.
func (r redactor) maskJSON(doc string) string {
	var (
		out        strings.Builder
		done       int
		secretAt   = -1 // secretAt is the offset at which the value of a key such as "password" starts.
		maskedKeys int
	)
	for _, m := range scalar.FindAllStringSubmatchIndex(doc, -1) {
		start, end := m[0], m[1]
		isString, isKey := m[2] >= 0, m[4] >= 0
		value := doc[start:end]
		if isString {
			end = m[3]
			_ = json.Unmarshal([]byte(doc[start:end]), &value) // Decoding cannot fail, because the document is valid JSON.
		}
		if isKey && secretKey.MatchString(value) {
			secretAt = m[1]
		}

		masked := mask
		if start != secretAt || value == "" {
			masked = r.redact(value) // A string may itself hold a JSON document.
		}
		if masked == value {
			continue
		}
		if isKey { // Masked keys are numbered, so that they stay distinct.
			maskedKeys++
			masked = fmt.Sprintf("%s#%d", masked, maskedKeys)
		}
		out.WriteString(doc[done:start] + quote(masked))
		done = end
	}
	return out.String() + doc[done:]
}

// holdsMask reports whether any string in doc, which is valid JSON, holds the placeholder that the redactor puts in
// place of a secret, however it is escaped.
func holdsMask(doc string) bool {
	if !strings.Contains(doc, `\u`) { // Only a \u escape can stand for a character of the mask.
		return strings.Contains(doc, mask)
	}
	decoder := json.NewDecoder(strings.NewReader(doc))
	decoder.UseNumber() // Numbers stay text, so that a huge one cannot fail the decoding.
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		if s, ok := token.(string); ok && strings.Contains(s, mask) {
			return true
		}
	}
}

func quote(s string) string {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // Encoding a string cannot fail.
	return strings.TrimSuffix(out.String(), "\n")
}
