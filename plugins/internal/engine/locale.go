package engine

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The time zones are embedded, because a confined process cannot read the system's.

	"github.com/dop251/goja"
	"golang.org/x/text/cases"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// sortable are the languages that package collate orders as browsers do. Its tables are old, and it
// lacks rules that others need, such as capitals first or one script before another.
var sortable = []string{"cs", "de", "en", "es", "fi", "fr", "it", "nl", "pl", "pt", "sv", "tr"}

// sensitivities has the collator's options for each value of localeCompare's `sensitivity` option.
var sensitivities = map[string][]collate.Option{
	"base":    {collate.Loose},
	"accent":  {collate.IgnoreCase, collate.IgnoreWidth},
	"variant": nil,
}

// localeHelpers returns the Go functions that js/locale.js calls. Each gives null for a time zone or locale
// that it does not support.
func localeHelpers(e *Engine) map[string]any {
	zones := map[string]*time.Location{"": time.Local}
	return map[string]any{
		// offset gives the milliseconds by which a zone's clocks are ahead of UTC at a time.
		"offset": func(name string, unixMilli int64) goja.Value {
			if zones[name] == nil {
				zone, err := time.LoadLocation(name)
				if err != nil {
					return goja.Null()
				}
				zones[name] = zone
			}
			_, seconds := time.UnixMilli(unixMilli).In(zones[name]).Zone()
			return e.vm.ToValue(seconds * 1000)
		},
		"recase": func(text, locale string, upper bool) goja.Value {
			tag, err := language.Parse(locale)
			base, _ := tag.Base()
			switch {
			case err != nil, base.String() == "lt": // Lithuanian is refused, because package cases wrongly gives İ two dots in it.
				return goja.Null()
			case upper:
				return e.vm.ToValue(cases.Upper(tag).String(text))
			}
			return e.vm.ToValue(cases.Lower(tag).String(text))
		},
		"comparer": func(locale, sensitivity string, numeric bool) goja.Value {
			c := newCollator(locale, sensitivity)
			if c == nil {
				return goja.Null()
			}
			return e.vm.ToValue(func(call goja.FunctionCall) goja.Value {
				a, b := call.Argument(0).String(), call.Argument(1).String()
				if numeric {
					a, b = alignNumbers(a, b)
				}
				return e.vm.ToValue(c.CompareString(norm.NFD.String(a), norm.NFD.String(b)))
			})
		},
	}
}

// newCollator returns a collator for localeCompare, or nil if it would not order text as a browser does.
func newCollator(locale, sensitivity string) *collate.Collator {
	tag, err := language.Parse(locale)
	base, _ := tag.Base()
	options, known := sensitivities[sensitivity]
	region, _ := tag.Region()
	accentsBackwards := base.String() == "fr" && region.String() == "CA"
	if err != nil || !known || len(tag.Extensions()) > 0 || !slices.Contains(sortable, base.String()) || accentsBackwards {
		return nil
	}
	return collate.New(tag, options...)
}

var digitRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9]+`) })

// alignNumbers pads the nth number of each text to one width, so that numbers sort by value.
// collate.Numeric is no use, since it puts "a0b" after "a1".
func alignNumbers(a, b string) (string, string) {
	pad := func(text string, others []string) string {
		return digitRun().ReplaceAllStringFunc(text, func(number string) string {
			if len(others) == 0 {
				return number
			}
			missing := max(0, len(others[0])-len(number))
			others = others[1:]
			return strings.Repeat("0", missing) + number
		})
	}
	return pad(a, digitRun().FindAllString(b, -1)), pad(b, digitRun().FindAllString(a, -1))
}
