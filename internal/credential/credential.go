// Package credential finds what looks like a token or a password in a server's arguments, variables, headers and
// address, so that a command can keep it out of the files that it writes and the messages that it prints.
//
// A text is judged by the name that it stands under and by its own shape. A false alarm costs the user a variable to
// set, and a miss puts a secret in a repository, so doubt counts as a credential. A reference such as ${secret:NAME}
// or ${home} is never one.
package credential

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A Span is the place of a credential in a text, as byte offsets. The functions of this package return spans in order,
// and no two overlap.
type Span struct {
	Start, End int
	// Name is the variable, flag, header or field that the credential is the value of. It is "" if there is none.
	Name string
}

// InValue returns the credentials in the value of the variable or flag with the given name, which may be "".
func InValue(name, value string) []Span { return find(name, value, namesSecret(name)) }

// InVariable is [InValue] for a variable that nobody has looked at, and that may hold anything. A password need not
// look like one, so the value counts as a credential unless its name or its form shows that it is something else.
func InVariable(name, value string) []Span {
	spans := InValue(name, value)
	// A password such as a:b@c has the form of a login by chance, and no part of it may stay.
	mayBeChance := len(inLogins(value)) > 0 && !goDSN.MatchString(value)
	if len(spans) > 0 && !mayBeChance || namesSetting(name) || plainForm.MatchString(value) {
		return spans
	}
	return find(name, value, true)
}

// InURL returns the credentials in an address: its password, and tokens in its path and its query.
func InURL(address string) []Span { return InValue("", address) }

// InHeader returns the credentials in the value of an HTTP header. People mostly set headers in order to log in, so a
// header counts as a credential unless its name shows that it is something else.
func InHeader(name, value string) []Span {
	return find(name, value, namesSecret(name) || !plainHeader.MatchString(name))
}

// InArgs returns the credentials in each of a program's arguments. An argument may be the value of the flag before it.
func InArgs(args []string) [][]Span {
	spans := make([][]Span, len(args))
	for i, arg := range args {
		flag := ""
		if i > 0 && bareFlag.MatchString(args[i-1]) && !bareFlag.MatchString(arg) && !strings.HasPrefix(arg, "--") {
			flag = args[i-1]
		}
		spans[i] = inArg(flag, arg)
	}
	return spans
}

func inArg(flag, arg string) []Span {
	name := strings.TrimLeft(flag, "-")
	if namesSecret(name) || isShortSecretFlag(flag, arg) {
		return find(name, arg, true)
	}
	if m := headerArg.FindStringSubmatch(arg); m != nil && (flag == "-H" || strings.HasPrefix(name, "header")) {
		return shift(InHeader(m[1], arg[len(m[0]):]), len(m[0]))
	}
	if m := assignedArg.FindStringSubmatch(arg); m != nil && strings.HasPrefix(arg, "-") {
		return shift(inArg(strings.TrimSuffix(m[0], "="), arg[len(m[0]):]), len(m[0]))
	} else if m != nil && namesSecret(m[1]) {
		return shift(InValue(m[1], arg[len(m[0]):]), len(m[0]))
	}
	return InValue(name, arg)
}

// Replace returns text with what with returns in place of each span.
func Replace(text string, spans []Span, with func(Span) string) string {
	var out strings.Builder
	end := 0
	for _, s := range spans {
		out.WriteString(text[end:s.Start])
		out.WriteString(with(s))
		end = s.End
	}
	return out.String() + text[end:]
}

// Hide returns text with *** in place of whatever looks like a credential, for a message.
func Hide(text string) string {
	return Replace(text, InValue("", text), func(Span) string { return "***" })
}

var (
	bareFlag    = regexp.MustCompile(`^(-[A-Za-z]|--?[A-Za-z][a-zA-Z_.-]*)$`)
	assignedArg = regexp.MustCompile(`^-{0,2}([A-Za-z][\w.-]*)=`)
	headerArg   = regexp.MustCompile(`^([\w-]+):\s*`)
	reference   = regexp.MustCompile(`\$\{[^{}]*\}`)
	scheme      = regexp.MustCompile(`(?i)^(bearer|basic|token|bot|apikey|api-key)\s+`)
	address     = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]{0,31})://`)
	// userinfo runs to the last @, since people paste passwords into addresses without escaping them.
	userinfo = regexp.MustCompile(`^(?:((?:\$\{[^{}]*\}|[^\s:/?#"])*):([^\s"]*)|([^\s/?#"]+))@`)
	port     = regexp.MustCompile(`^\d*[/?]`)
	// goDSN matches the form that Go's MySQL driver takes, which has no scheme.
	goDSN = regexp.MustCompile(`^[\w.-]+:(\S+)@(?:tcp|unix)\(`)
	// field matches a name and what joins it to its value, in JSON, a query, a connection string or a header.
	field = regexp.MustCompile(`([A-Za-z][\w.-]*)\\?["']?\s*[=:]\s*(\\?["'])?`)
	run   = regexp.MustCompile(`[\w+.~%-]+=*`)
	// odbcBraces matches a value of a connection string that may hold a semicolon.
	odbcBraces = regexp.MustCompile(`^\{([^}]|\}\}){0,256}\}`)
)

// find returns the credentials in value. If secret is set, the value's name says that it is one.
func find(name, value string, secret bool) []Span {
	switch {
	case isSetting(value):
		return nil
	case isPath(value):
		return outsideReferences(value, inFields(value)) // A database's path may have a query.
	case secret, strings.Contains(value, "PRIVATE KEY-----"):
		return outsideReferences(value, []Span{whole(name, value)})
	}
	spans := slices.Concat(inUserinfo(value), inLogins(value), inFields(value), byShape(name, value))
	return outsideReferences(value, merged(spans))
}

// whole returns the span of a value that is a credential, without its quotes or a scheme such as Bearer.
func whole(name, value string) Span {
	if n := len(value); n > 2 && value[0] == '"' && value[n-1] == '"' {
		return Span{1 + len(scheme.FindString(value[1:n-1])), n - 1, name}
	}
	return Span{len(scheme.FindString(value)), len(value), name}
}

func inUserinfo(value string) (spans []Span) {
	if m := goDSN.FindStringSubmatchIndex(value); m != nil {
		spans = append(spans, Span{m[2], m[3], "password"})
	}
	starts := address.FindAllStringSubmatchIndex(value, -1)
	for i, a := range starts {
		rest := value[a[1]:]
		if i+1 < len(starts) {
			rest = value[a[1]:starts[i+1][0]]
		}
		switch m := userinfo.FindStringSubmatchIndex(rest); {
		case m == nil:
		case m[4] >= 0 && !port.MatchString(rest[m[4]:m[5]]):
			spans = append(spans, Span{a[1] + m[4], a[1] + m[5], "password"})
		case m[6] >= 0 && strings.Contains(strings.ToLower(value[a[2]:a[3]]), "http"):
			// A web address with a user and no password has a token in the user's place.
			spans = append(spans, Span{a[1] + m[6], a[1] + m[7], "token"})
		}
	}
	return spans
}

// inFields returns the values of the fields in value whose names say that they are credentials.
func inFields(value string) (spans []Span) {
	// Blanking the references keeps ${secret:NAME} from being read as a field named secret.
	blanked := reference.ReplaceAllStringFunc(value, func(r string) string { return strings.Repeat("$", len(r)) })
	ends := fieldEnds(value)
	done := 0
	for _, m := range field.FindAllStringSubmatchIndex(blanked, -1) {
		name, start := value[m[2]:m[3]], m[1]
		if start < done || !namesSecret(name) && name != "code" || strings.HasPrefix(value[start:], "//") || strings.HasSuffix(value[:m[2]], "//") {
			continue
		}
		start += len(scheme.FindString(value[start:]))
		length := strings.IndexAny(blanked[start:], ends)
		if m[4] >= 0 {
			length = closingQuote(blanked[start:], value[m[4]:m[5]])
		} else if length >= 0 {
			length = max(length, len(odbcBraces.FindString(blanked[start:])))
		}
		done = len(value)
		if length >= 0 {
			done = start + length
		}
		if content := value[start:done]; !isSetting(content) && !isPath(content) {
			spans = append(spans, Span{start, done, name})
		}
	}
	return spans
}

// fieldEnds returns the characters that end a field's value in text, where the value has no quotes.
func fieldEnds(text string) string {
	switch {
	case strings.HasPrefix(text, "{"):
		return ",}"
	case strings.Contains(text, ";"):
		return ";"
	case strings.Contains(text, "?"):
		return "& "
	}
	return " "
}

// closingQuote returns the offset of the first quote in text that no backslash escapes, or -1.
func closingQuote(text, quote string) int {
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], quote) {
			return i
		} else if text[i] == '\\' {
			i++
		}
	}
	return -1
}

// byShape returns the words of value that look like tokens. A host's name is never one, since a grant must name it.
func byShape(name, value string) (spans []Span) {
	if base64Text.MatchString(value) && looksRandom(strings.ReplaceAll(value, "/", "")) && hasBothCases(value) {
		return []Span{{0, len(value), name}}
	}
	if joinedWords.MatchString(value) && looksRandom(value) {
		return []Span{{0, len(value), name}} // Beside an account's id, a plain word is its password.
	}
	if s := whole(name, value); s.Start > 0 && value[0] != '"' && !strings.Contains(value[s.Start:], " ") {
		return []Span{s}
	}
	for _, m := range run.FindAllStringIndex(value, -1) {
		before, word := value[:m[0]], value[m[0]:m[1]]
		isHost := strings.Contains(word, ".") && (strings.HasSuffix(before, "://") || strings.HasSuffix(before, "@") || hostName.MatchString(word))
		if !isHost && looksRandom(word) {
			spans = append(spans, Span{m[0], m[1], name})
		}
	}
	return spans
}

// merged sorts spans and joins those that overlap. Of two that start together, the earlier in the list gives the name.
func merged(spans []Span) (joined []Span) {
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.Start < joined[last].End {
			joined[last].End = max(joined[last].End, s.End)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// outsideReferences cuts the references in value out of the sorted spans. It drops what is then only punctuation.
func outsideReferences(value string, spans []Span) (kept []Span) {
	references := reference.FindAllStringIndex(value, -1)
	for _, s := range spans {
		cut := false
		keep := func(end int) {
			if s.Start < end && (!cut || strings.Trim(value[s.Start:end], " :/@.,_-") != "") {
				kept = append(kept, Span{s.Start, end, s.Name})
			}
		}
		for len(references) > 0 && references[0][0] < s.End {
			r := references[0]
			if r[1] > s.Start {
				cut = true
				keep(r[0])
				s.Start = r[1]
			}
			if r[1] > s.End {
				break
			}
			references = references[1:]
		}
		keep(s.End)
	}
	return kept
}

func shift(spans []Span, by int) []Span {
	for i := range spans {
		spans[i].Start += by
		spans[i].End += by
	}
	return spans
}
