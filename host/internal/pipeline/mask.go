package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/schema"
	"github.com/frockhost/frockhost/sdk"
)

// toolMasker returns the masker for what the call's tool says.
func (c *call) toolMasker() secret.Masker { return c.Vault.With(c.tool.Secrets...) }

// callerMasker returns the masker for the call's name and arguments, which come from a package if the
// call is a nested one.
func (c *call) callerMasker() secret.Masker {
	switch {
	case c.from == nil:
		return c.Vault.With()
	case c.from.hook != nil:
		return c.from.hook.Masker
	}
	return c.from.owner.toolMasker()
}

// maskResult masks a result's content and attachments. It replaces the list of attachments, and changes
// no data in place, since a tool of the host's process may still hold those.
func maskResult(res *sdk.Result, m secret.Masker) {
	if res.IsJSON {
		res.Content = m.MaskJSON(res.Content)
	} else {
		res.Content = m.Mask(res.Content)
	}
	if m.Margin() == 0 {
		return
	}
	res.Attachments = slices.Clone(res.Attachments)
	for i, a := range res.Attachments {
		switch {
		case strings.HasPrefix(a.MediaType, "text/") || utf8.Valid(a.Data):
			res.Attachments[i].Data = m.MaskBytes(a.Data)
		case m.TokensOnly().Holds(a.Data): // a mask would damage the data, and nothing would show that
			note := fmt.Appendf(nil, "[%d bytes of %s are withheld, because they hold a secret]", len(a.Data), a.MediaType)
			res.Attachments[i] = sdk.Attachment{MediaType: "text/plain", Data: note}
		}
	}
}

// refuseMask returns the result of a call that would write a mask where a secret belongs, or else nil.
func (c *call) refuseMask(args schema.Value) *sdk.Result {
	if c.tool.ReadOnly {
		return nil
	}
	name := c.Vault.MaskedName(args.JSON())
	if name == "" {
		return nil
	}
	return sdk.ErrorResult(sdk.KindRecoverable, "%s did not run: its arguments hold %s, which only stands for a secret that you "+
		"cannot see, and would be written in the secret's place. Edit around it: change only the text before or after it, "+
		"and keep the mask out of every argument.", c.Name, secret.MaskOf(name))
}

// checkArguments repairs and validates the outcome of parseArguments. It returns the arguments, or
// else why they are invalid, with notes on the repairs. The notes and the error quote pieces of the
// arguments, so for arguments that hold a secret they are worded from a masked copy.
func (c *call) checkArguments(args schema.Value, invalid error) (_ schema.Value, repairs []string, _ error) {
	if invalid == nil {
		args, repairs, invalid = c.tool.fit(args)
	}
	m := c.callerMasker()
	if invalid == nil && len(repairs) == 0 || !m.Holds(c.Arguments) {
		return args, repairs, invalid
	}
	masked, quotable := parseArguments(m.MaskBytes(c.Arguments))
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
