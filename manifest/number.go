package manifest

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// RFC 8785 writes a number as the nearest 64-bit float. That would give 9223372036854775807 and its neighbours one
// hash, and would change the schema that clients are shown. So the canonical form of a manifest follows the RFC
// only for numbers that keep their value under it, and writes any other number with all its digits.

// maxDigits bounds a number's significant digits and its exponent. Every float is within the bound.
const maxDigits = 400

// A decimal is the exact value of a JSON number: digits times ten to the power of exponent. The digits neither
// begin nor end with a zero, so equal numbers are equal decimals, and zero is the zero value.
type decimal struct {
	negative bool
	digits   string
	exponent int
}

// parseDecimal reads a valid JSON number. It reports false for one that is beyond maxDigits.
func parseDecimal(number string) (decimal, bool) {
	unsigned, negative := strings.CutPrefix(number, "-")
	mantissa, power, scaled := strings.Cut(strings.ToLower(unsigned), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return decimal{}, true
	}
	exponent := len(padded) - len(digits) - len(fraction)
	if scaled {
		n, err := strconv.ParseInt(power, 10, 16)
		if err != nil {
			return decimal{}, false
		}
		exponent += int(n)
	}
	return decimal{negative, digits, exponent}, max(len(digits), exponent, -exponent) <= maxDigits
}

// float returns the float whose shortest text has exactly the value of d, if there is one. There is one for 0.1,
// and none for 2^53+1.
func (d decimal) float() (float64, bool) {
	f, err := strconv.ParseFloat(d.inFull(), 64)
	if err != nil {
		return 0, false
	}
	shortest, _ := parseDecimal(strconv.FormatFloat(f, 'e', -1, 64))
	return f, shortest == d
}

// inFull writes d with all its digits, and with an exponent only if it would otherwise need many zeros.
func (d decimal) inFull() string {
	const maxZeros = 21
	sign := ""
	if d.negative {
		sign = "-"
	}
	switch point := len(d.digits) + d.exponent; {
	case d.digits == "":
		return "0"
	case 0 <= d.exponent && d.exponent <= maxZeros:
		return sign + d.digits + strings.Repeat("0", d.exponent)
	case d.exponent < 0 && point > 0:
		return sign + d.digits[:point] + "." + d.digits[point:]
	}
	return sign + d.digits + "e" + strconv.Itoa(d.exponent)
}

// canonicalNumber returns the one text that stands for all the spellings of a JSON number.
func canonicalNumber(number string) string {
	d, ok := parseDecimal(number)
	if !ok {
		return number
	}
	if f, ok := d.float(); ok {
		return jsontext.Float(f).String()
	}
	return d.inFull()
}

// canonicalize returns the canonical form of a JSON text.
func canonicalize(text []byte) ([]byte, error) {
	var out jsontext.Value
	dec, copied := jsontext.NewDecoder(bytes.NewBuffer(text)), 0
	for {
		tok, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if tok.Kind() == '0' {
			number, end := tok.String(), int(dec.InputOffset())
			out = append(append(out, text[copied:end-len(number)]...), canonicalNumber(number)...)
			copied = end
		}
	}
	out = append(out, text[copied:]...)
	err := out.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	return out, err
}
