package gitrepo

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/text"
)

// A cause is a kind of failure that a fetch can do something about.
type cause int

const (
	otherCause cause = iota
	cutOff           // cutOff means that the connection was lost, so another attempt may work.
	notOffered       // notOffered means that the server will not send a single commit by its id.
)

func causeOf(err error) cause {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.cause
	}
	return otherCause
}

// A symptom tells one of git's failures by the words that it prints.
type symptom struct {
	words   *regexp.Regexp
	cause   cause
	message string
	remedy  string // If remedy ends with a colon, the command that lists the repository's refs follows it.
}

// Of the symptoms the first match counts, since most failures end with the words of a lost connection.
var symptoms = []symptom{
	{
		words:   regexp.MustCompile(`No space left on device|Disk quota exceeded`),
		message: "the disk of the state folder is full", remedy: "Make room, perhaps with frockhost gc, and try again.",
	},
	{
		words:   regexp.MustCompile(`unknown option .(stdin|no-write-fetch-head)`),
		message: "git is too old", remedy: "Install git 2.29 or later.",
	},
	{
		words: regexp.MustCompile(`not our ref|unadvertised object|does not support shallow|couldn't find remote ref|no such remote ref`), cause: notOffered,
		message: "the repository does not give out the commit", remedy: "To see what it has, run:",
	},
	{
		words:   regexp.MustCompile(`is corrupt|corruption|hash mismatch|did not send all necessary objects|did not receive expected object|bad object|missing (blob|tree)|COLLISION`),
		message: "the repository's objects have been changed or damaged: they are not those of the commit",
		remedy:  "Tell the repository's owner. Nothing was kept.",
	},
	{
		words:   regexp.MustCompile(`Host key verification failed`),
		message: "ssh does not know the server's key, and frockhost never prompts", remedy: "To check and accept the key, run:",
	},
	{
		words:   regexp.MustCompile(`terminal prompts disabled|unable to get password|Authentication failed|Permission denied \(|returned error: 40[13]`),
		message: "the repository needs credentials, or does not exist",
		remedy:  "Frockhost never prompts. Give git a credential helper, or ssh an agent, until this works without a question:",
	},
	{
		words: regexp.MustCompile(`early EOF|RPC failed|unexpected disconnect|hung up unexpectedly|transfer closed|Empty reply|Connection reset|returned error: (429|5)`), cause: cutOff,
		message: "the download from the repository was cut off", remedy: "Nothing was kept. Try again, or check the connection with:",
	},
}

var overAllocLimit = regexp.MustCompile(`attempting to allocate \d+ over limit`)

// explain returns the error for a git that has ended with err, after printing lines.
func (r *Remote) explain(err error, lines []string) *Error {
	if len(lines) == 0 {
		lines = []string{"git: " + err.Error()}
	}
	if slices.ContainsFunc(lines, overAllocLimit.MatchString) {
		return r.limits.tooLarge(lines...)
	}
	found := symptom{message: "git cannot read the repository", remedy: "Check the source's address with:"}
	if i := slices.IndexFunc(symptoms, func(s symptom) bool { return slices.ContainsFunc(lines, s.words.MatchString) }); i >= 0 {
		found = symptoms[i]
	}
	if strings.HasSuffix(found.remedy, ":") {
		found.remedy += " " + r.listCommand()
	}
	return &Error{Message: found.message, Details: append(lines, found.remedy), cause: found.cause}
}

func (r *Remote) listCommand() string { return "git ls-remote " + text.ShellWord(r.url) }

// A transcript keeps the end of what git prints on its standard error, much of which comes from the server.
type transcript struct {
	onWrite func()
	end     []byte
}

const maxTranscript = 4 << 10

func (t *transcript) Write(p []byte) (int, error) {
	t.onWrite()
	t.end = append(t.end, p...)
	t.end = t.end[max(len(t.end)-maxTranscript, 0):]
	return len(p), nil
}

var (
	progressLine = regexp.MustCompile(`^(remote: ?)?($|\w+ (objects|deltas): |Total \d)`)
	// userInURL matches the place where the user's url.insteadOf may have put a token.
	userInURL = regexp.MustCompile(`(https?://)[^/\s]*@`)
)

// lines returns the last lines that say more than how far git had got, made safe to print.
func (t *transcript) lines() (lines []string) {
	const maxLines = 10
	all := strings.FieldsFunc(string(t.end), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(t.end) == maxTranscript && len(all) > 0 {
		all = all[1:] // The first line has lost its start.
	}
	for _, line := range all {
		line = strings.TrimSpace(line)
		if !progressLine.MatchString(line) {
			lines = append(lines, text.Line(userInURL.ReplaceAllString(line, "$1")))
		}
	}
	return lines[max(len(lines)-maxLines, 0):]
}
