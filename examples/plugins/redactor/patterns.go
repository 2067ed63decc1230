package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const mask = "[REDACTED]"

// secretName matches the end of a setting's name, such as "password", that marks its value as a secret.
const secretName = `(?i:password|passwd|secret|(?:api|access|private|secret)[_-]?key|(?:api|access|auth|refresh|session)[_-]?token)`

// shapes are regular expressions for well-known secrets. If one has a group named secret, only that group's text is
// masked.
var shapes = []string{
	// A private key is masked even if its end is cut off.
	`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]+-----|\z)`,
	`\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`,                       // This pattern matches an AWS access key.
	`\b(?:gh[opsur]_[0-9A-Za-z]{36,}|github_pat_\w{22,})`, // This pattern matches a GitHub token.
	`\bglpat-[\w-]{20,}`,                                  // This pattern matches a GitLab token.
	`\bAIza[\w-]{35}`,                                     // This pattern matches a Google API key.
	`\bnpm_[0-9A-Za-z]{36}`,                               // This pattern matches an npm token.
	`\bsk-[\w-]{32,}`,                                     // This pattern matches an Anthropic or OpenAI key.
	`\b[sr]k_(?:live|test)_[0-9A-Za-z]{16,}`,              // This pattern matches a Stripe key.
	`\bxox[a-z]-[0-9A-Za-z-]{10,}`,                        // This pattern matches a Slack token.
	`\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`,                // This pattern matches a JSON Web Token.
	`\b[Bb]earer +(?P<secret>[\w.~+/-]{20,}=*)`,           // This pattern matches an HTTP bearer token.
	`://[^\s:/@]*:(?P<secret>[^\s/"]+)@`,                  // This pattern matches a password in a URL.
	secretName + `["']?[ \t]*[:=][ \t]*"(?P<secret>(?:[^"\\\n]|\\.)+)"`,
	secretName + `["']?[ \t]*[:=][ \t]*'(?P<secret>[^'\n]+)'`,
	secretName + `(?:=|: +)(?P<secret>[^\s"'=]\S{7,})`, // An unquoted value under 8 characters is more likely prose or code.
}

// A redactor masks whatever its patterns match. It is safe for concurrent use.
type redactor []*regexp.Regexp

func newRedactor(patterns []string) (redactor, error) {
	var r redactor
	for _, pattern := range slices.Concat(shapes, patterns) {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("patterns: %w", err)
		}
		r = append(r, re)
	}
	return r, nil
}

// maskText finds every match before it masks any, so that one mask cannot cut another secret in two.
func (r redactor) maskText(text string) string {
	type span struct{ start, end int }
	var spans []span
	for _, re := range r {
		group := max(re.SubexpIndex("secret"), 0)
		for _, m := range re.FindAllStringSubmatchIndex(text, -1) {
			s := span{m[2*group], m[2*group+1]}
			if s.start < 0 { // The group named secret took no part in this match, so the whole match is masked.
				s = span{m[0], m[1]}
			}
			if s.start < s.end {
				spans = append(spans, s)
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })

	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out.WriteString(text[done:s.start] + mask)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}
