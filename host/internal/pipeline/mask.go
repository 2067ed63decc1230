package pipeline

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/sdk"
)

// toolMasker returns the masker for what the call's tool says.
func (c *Call) toolMasker() secret.Masker { return c.pipeline.Vault.With(c.tool.Secrets...) }

// callerMasker returns the masker for the call's name and arguments. In a nested call those come from a
// package, and so can hold that package's secrets.
func (c *Call) callerMasker() secret.Masker {
	switch {
	case c.from == nil:
		return c.pipeline.Vault.With()
	case c.from.hook != nil:
		return c.from.hook.Masker
	}
	return c.from.owner.toolMasker()
}

// maskResult hides secrets in a result's content and attachments. It copies attachments before it changes
// them, since a tool in the host's process may still hold the originals.
func maskResult(res *sdk.Result, m secret.Masker) {
	if m.Margin() == 0 { // The masker knows no secret.
		return
	}
	was := *res
	if res.IsJSON {
		res.Content = m.MaskJSON(res.Content)
	} else {
		res.Content = m.Mask(res.Content)
	}
	res.Attachments = slices.Clone(res.Attachments)
	for i, a := range res.Attachments {
		switch {
		case strings.HasPrefix(a.MediaType, "text/") || utf8.Valid(a.Data):
			res.Attachments[i].Data = m.MaskBytes(a.Data)
		case m.TokensOnly().Holds(a.Data): // Masking would silently corrupt binary data, so it is withheld.
			note := fmt.Appendf(nil, "[%d bytes of %s are withheld, because they hold a secret]", len(a.Data), a.MediaType)
			res.Attachments[i] = sdk.Attachment{MediaType: "text/plain", Data: note}
		}
	}
	if res.MCP != nil && (!reflect.DeepEqual(*res, was) || m.Holds(unshown(res))) {
		res.MCP = nil
	}
}

// refuseMask refuses a call with effects whose arguments hold a secret's mask, since the tool would write
// the mask over the secret. It returns nil for any other call.
func (c *Call) refuseMask(args schema.Value) *sdk.Result {
	if c.tool.ReadOnly {
		return nil
	}
	name := c.pipeline.Vault.MaskedName(args.JSON())
	if name == "" {
		return nil
	}
	return sdk.ErrorResult(sdk.KindRecoverable, "%s did not run: its arguments hold %s, which only stands for a secret that you "+
		"cannot see, and would be written in the secret's place. Edit around it: change only the text before or after it, "+
		"and keep the mask out of every argument.", c.req.Name, secret.MaskOf(name))
}

// fitArguments repairs and validates the outcome of parseArguments, and returns notes on the repairs. The
// notes and the error quote pieces of the arguments. So if the arguments hold a secret, both are worded from
// a masked copy.
func (c *Call) fitArguments(args schema.Value, invalid error) (_ schema.Value, repairs []string, _ error) {
	if invalid == nil {
		args, repairs, invalid = c.tool.fit(args)
	}
	m := c.callerMasker()
	if invalid == nil && len(repairs) == 0 || !m.Holds(c.req.Arguments) {
		return args, repairs, invalid
	}
	masked, quotable := parseArguments(m.MaskBytes(c.req.Arguments))
	repairs = nil
	if quotable == nil {
		_, repairs, quotable = c.tool.fit(masked)
	}
	switch {
	case invalid == nil:
		return args, repairs, nil
	case quotable == nil:
		return args, repairs, errSecretDoesNotFit
	}
	return args, repairs, quotable
}

var errSecretDoesNotFit = errors.New("a value that holds a secret does not fit the tool's schema")
