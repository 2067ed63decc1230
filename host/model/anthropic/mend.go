package anthropic

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/internal/api"
)

// These are the names of the provider's mends.
const (
	mendMaxTokens    = "max_tokens" // The value is the highest max_tokens to ask for.
	mendNoEager      = "no_eager_input_streaming"
	mendNoEffort     = "no_effort"
	mendOldVersion   = "old_api_version"
	mendKeepThinking = "keep_stale_thinking"
	// mendCrowded is for a context window that is filling up. Its value is a max_tokens and the size in bytes from
	// which a request is held to it, so it spares a sub-agent, and a conversation that has been compacted.
	mendCrowded = "max_tokens_when_long"
)

const (
	// roomyMaxTokens is the default for max_tokens, which the API requires, and against which thinking counts.
	roomyMaxTokens = 64_000
	// modestMaxTokens is a limit that nearly every model allows.
	modestMaxTokens = 8192
)

// tune sets the parts of a request that come from the settings and the mends.
func (p *provider) tune(r *request, req *model.Request) error {
	if !req.Mends.Has(mendNoEffort) {
		r.Output.Effort = p.effort
	}
	for i, t := range r.Tools {
		r.Tools[i].Eager = slices.Contains(req.Streamed, t.Name) && !req.Mends.Has(mendNoEager)
	}
	if err := r.dropStaleThinking(req.Mends.Has(mendKeepThinking)); err != nil {
		return err
	}
	r.MaxTokens = cmp.Or(req.MaxTokens, p.maxTokens)
	for _, value := range slices.Concat(req.Mends.Values(mendMaxTokens), req.Mends.Values(mendCrowded)) {
		if limit, from, _ := strings.Cut(value, " "); number(limit) > 0 && int(r.size) >= number(from) {
			r.MaxTokens = min(r.MaxTokens, number(limit))
		}
	}
	// Writing to the prompt cache costs extra, and only the agent's steps reuse what they wrote.
	if req.Purpose == "" {
		r.markForCache()
	}
	return nil
}

var (
	// Anthropic reports the input before the window, and the servers that imitate it the other way round.
	overWindow      = regexp.MustCompile(`exceed context limit: (\d+) \+ \d+ > (\d+)`)
	overOtherWindow = regexp.MustCompile(`maximum context length is (\d+) tokens.*?(\d+) (?:in the messages|input tokens|of text input)`)
	overModelLimit  = regexp.MustCompile(`max_tokens: \d+ > (\d+)`)
	aboutMaxTokens  = regexp.MustCompile(`(?i)max_?(?:output_|completion_)?tokens`)
	aboutEffort     = regexp.MustCompile(`(?i)output_config|\beffort\b`)
	aboutVersion    = regexp.MustCompile(`(?i)anthropic[-_]version|` + version)
	wantsThinking   = regexp.MustCompile(`(?i)must be passed back|must start with a thinking|(?:thinking|reasoning)\S* is missing`)
)

// diagnose adds a mend to err, the failure of the request sent, if the API refused something that later requests can
// do without.
func (p *provider) diagnose(sent *request, err error) error {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Kind == model.Transient || failure.Mend.Name != "" {
		return err
	}
	says := failure.Message
	switch limit := p.lowerLimit(sent.MaxTokens, failure); {
	case limit > 0 && limit < sent.MaxTokens && failure.Kind == model.TooLong:
		failure.Mend = model.Mend{Name: mendCrowded, Value: fmt.Sprint(limit, sent.size)}
	case limit > 0 && limit < sent.MaxTokens:
		failure.Mend = model.Mend{Name: mendMaxTokens, Value: strconv.Itoa(limit)}
	case strings.Contains(says, "eager_input_streaming") && slices.ContainsFunc(sent.Tools, func(t tool) bool { return t.Eager }):
		failure.Mend.Name = mendNoEager
	case sent.Output.Effort != "" && aboutEffort.MatchString(says):
		failure.Mend.Name = mendNoEffort
		failure.Message += api.EffortDropped
	case aboutVersion.MatchString(says):
		failure.Mend.Name = mendOldVersion
	case sent.droppedThinking && wantsThinking.MatchString(says):
		failure.Mend.Name = mendKeepThinking
	}
	return err
}

// lowerLimit returns the max_tokens that a refusal calls for, or zero if it calls for none.
func (p *provider) lowerLimit(sent int, failure *model.Error) int {
	if m := overWindow.FindStringSubmatch(failure.Message); m != nil {
		return p.limitWithin(number(m[2]) - number(m[1]))
	}
	if m := overOtherWindow.FindStringSubmatch(failure.Message); m != nil {
		return p.limitWithin(number(m[1]) - number(m[2]))
	}
	if m := overModelLimit.FindStringSubmatch(failure.Message); m != nil {
		return number(m[1])
	}
	if failure.Kind != model.Permanent && aboutMaxTokens.MatchString(failure.Message) {
		return min(sent, modestMaxTokens)
	}
	return 0
}

// limitWithin returns the max_tokens for a context window that has room tokens left. It takes a quarter of them, so
// that the conversation can grow a long way before it is refused again. It returns zero if the room is too small for
// a useful reply, which leaves the history to be compacted.
func (p *provider) limitWithin(room int) int {
	least := min(modestMaxTokens, p.maxTokens/4)
	if room < least {
		return 0
	}
	return max(room/4, least)
}

// number returns the value of a string of digits, or zero for any other string.
func number(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		return 0
	}
	return n
}
