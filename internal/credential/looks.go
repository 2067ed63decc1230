package credential

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	nameWord = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// secretWord matches a word of a name. People run words together, as in PGPASSWORD, so most need only end one.
	secretWord = regexp.MustCompile(`(token|secrets?|passw(or)?d|passphrase|passcode|pwd|keys?|credentials?|cookies?)$|` +
		`^(pass|pw|auth|authorization|authentication|bearer|creds?|jwt|pat|pin|sig|signature|login|session|mnemonic|license|salt)$`)
	// aboutWord matches the last word of a name that describes a credential and does not hold one, as in TOKEN_FILE.
	aboutWord = regexp.MustCompile(`^(path|file|dir|directory|folder|url|uri|endpoint|host|domain|port|type|mode|method|provider|` +
		`name|user|username|email|limit|timeout|ttl|enabled|required|scopes?|region|env|var|length|size|count)$`)
	// settingWord matches the last word of a name that says what its value is for, as in LOG_LEVEL or PGHOST.
	settingWord = regexp.MustCompile(`(path|file|dir|directory|directorie|folder|root|host|port|user|name|mode|model|level|database|schema|` +
		`region|profile|project|workspace|bucket|tenant|channel|tool|toolset|format|version|option|encoding|language|timezone)s?$|` +
		`^(id|db|org|organization|team|repo|owner|branch|index|indices|collection|table|namespace|context|cluster|zone|location|environment|` +
		`stage|protocol|browser|engine|backend|driver|feature|command|prefix|opt|debug|log|display|lang|locale|tz|ssl)s?$`)
	// plainForm matches a short number, and a text whose parts are judged one by one: an address, JSON, or one with a reference.
	plainForm   = regexp.MustCompile(`^(\d{1,5}(\.\d+)?|\d+m?s)$|://|^(\{\s*|\[\s*)["{]|\$\{`)
	plainHeader = regexp.MustCompile(`(?i)^(accept.*|content-.*|user-agent|origin|referer|cache-control|x-mcp-(toolsets|tools|readonly)|.*-(version|region))$`)

	setting  = regexp.MustCompile(`(?i)^(|true|false|yes|no|on|off|none|null|0|1|auto|default|oauth2?|basic|bearer)$`)
	pathHead = regexp.MustCompile(`^(\.{1,2}|~|\$\{(dir|home)\}|[A-Za-z]:)([/\\]|$)`)
	// absolutePath has a second folder or an extension, and so is neither a password that begins with a slash nor base64.
	absolutePath = regexp.MustCompile(`^/(\.?[a-z][a-z0-9_.-]*|Users|Volumes|Library|Applications)(/[^=:]*|\.\w+)$`)

	base64Text  = regexp.MustCompile(`^[A-Za-z0-9+/]{24,}={0,2}$`)
	joinedWords = regexp.MustCompile(`^[\w/-]+:[^\s/:]+$`)
	hostName    = regexp.MustCompile(`^([a-z0-9-]+\.)+[a-z]{2,6}$`)
	knownToken  = regexp.MustCompile(`^(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[spr]k[-_]|sbp_|ntn_|secret_|hf_|npm_|pypi-|lin_api_|figd_|` +
		`tvly-|pplx-|ctx7sk-|AKIA|ASIA|AIza|ya29\.|eyJ).{8}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`)
)

// namesSecret reports whether a variable, a flag or a field of that name holds a credential.
func namesSecret(name string) bool {
	words := wordsOf(name)
	// A longer name may only begin like a switch or a limit, as NO_IP_PASSWORD and MIN_IO_SECRET do.
	isSwitchOrLimit := strings.HasPrefix(name, "no-") || len(words) == 2 && slices.Contains([]string{"no", "max", "min"}, words[0])
	return !isSwitchOrLimit && slices.ContainsFunc(words, secretWord.MatchString) && !aboutWord.MatchString(words[len(words)-1])
}

// namesSetting reports whether a variable's name says that it holds something other than a credential.
func namesSetting(name string) bool {
	words := wordsOf(name)
	return len(words) > 0 && (aboutWord.MatchString(words[len(words)-1]) || settingWord.MatchString(words[len(words)-1]))
}

func wordsOf(name string) []string {
	words := nameWord.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// isShortSecretFlag reports whether a flag with no telling name is given a password, a key or a token. The same
// letters often stand for a port or a transport.
func isShortSecretFlag(flag, value string) bool {
	switch flag {
	case "-p", "-P", "-k", "-t":
		isPort := len(value) <= 5 && strings.Trim(value, "0123456789") == ""
		return !isPort && !slices.Contains([]string{"stdio", "http", "sse"}, value)
	case "-u", "--user":
		return strings.Contains(value, ":") && !strings.Contains(value, "://")
	}
	return false
}

// isSetting reports whether a value only turns something on or off, or chooses a way to log in.
func isSetting(value string) bool { return setting.MatchString(value) }

func isPath(value string) bool { return pathHead.MatchString(value) || absolutePath.MatchString(value) }

// looksRandom reports whether a word has a well-known token's form, or a stretch that no person would have spelt.
func looksRandom(word string) bool {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return knownToken.MatchString(word) || slices.ContainsFunc(strings.FieldsFunc(word, isSeparator), isRandomStretch)
}

func isRandomStretch(s string) bool {
	var digits, capitals, changes int
	for i, r := range s {
		switch {
		case unicode.IsDigit(r):
			digits++
		case unicode.IsUpper(r):
			capitals++
		}
		if i > 0 && unicode.IsDigit(r) != unicode.IsDigit(rune(s[i-1])) {
			changes++
		}
	}
	n := len(s)
	mixedCase := capitals*10 >= n*3 && hasBothCases(s)
	return n >= 32 || n >= 16 && (changes > 0 || mixedCase) || n >= 10 && (changes >= 4 || changes > 0 && mixedCase)
}

func hasBothCases(s string) bool { return s != strings.ToLower(s) && s != strings.ToUpper(s) }
