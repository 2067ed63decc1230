package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const mask = "[REDACTED]"

// secretName is how the name of a setting that holds a secret ends.
const secretName = `(?i:password|passwd|secret|(?:api|access|private|secret)[_-]?key|(?:api|access|auth|refresh|session)[_-]?token)`

// shapes match well-known secrets. Where there is a group named secret, only that is masked.
var shapes = []string{
	`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]+-----|\z)`, // even if cut off
	`\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`,                       // AWS
	`\b(?:gh[opsur]_[0-9A-Za-z]{36,}|github_pat_\w{22,})`, // GitHub
	`\bglpat-[\w-]{20,}`,                                  // GitLab
	`\bAIza[\w-]{35}`,                                     // Google
	`\bnpm_[0-9A-Za-z]{36}`,                               // npm
	`\bsk-[\w-]{32,}`,                                     // Anthropic, OpenAI
	`\b[sr]k_(?:live|test)_[0-9A-Za-z]{16,}`,              // Stripe
	`\bxox[a-z]-[0-9A-Za-z-]{10,}`,                        // Slack
	`\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`,                // JSON Web Tokens
	`\b[Bb]earer +(?P<secret>[\w.~+/-]{20,}=*)`,           // HTTP
	`://[^\s:/@]*:(?P<secret>[^\s/"]+)@`,                  // a password in a URL
	secretName + `["']?[ \t]*[:=][ \t]*"(?P<secret>(?:[^"\\\n]|\\.)+)"`,
	secretName + `["']?[ \t]*[:=][ \t]*'(?P<secret>[^'\n]+)'`,
	secretName + `(?:=|: +)(?P<secret>[^\s"'=]\S{7,})`, // a shorter value is more likely prose or code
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
			if s.start < 0 { // the group took no part in this match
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
