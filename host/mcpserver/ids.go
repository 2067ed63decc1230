package mcpserver

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// The MCP SDK reads a request's id through a float64, which rounds an integer past 2^53, such as a time in
// nanoseconds. The client could then not match the answer to its request. So such an id passes through the SDK
// as a string with a random prefix, and becomes a number again on its way out.

const longDigits = 16 // longDigits is the fewest digits with which an integer may be past 2^53.

var (
	longIDPrefix = `"` + rand.Text()
	quotedLongID = regexp.MustCompile(longIDPrefix + `(-?\d+)"`)
	longInteger  = regexp.MustCompile(`^-?\d+$`)
	// idPlace matches the JSON pointer of a request's id, of its progress token, and of the id in a cancellation,
	// alone or in a batch.
	idPlace = regexp.MustCompile(`^(/\d+)?/(id|params/requestId|params/_meta/progressToken)$`)
)

// quoteLongIDs returns a message with its long integer ids turned into strings, and reports whether it had
// any.
func quoteLongIDs(message []byte) (_ []byte, quoted bool) {
	if !hasLongNumber(message) {
		return message, false
	}
	var out []byte
	copied := 0
	dec := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := dec.ReadToken()
		if err != nil { // Either the message has ended, or it is malformed and the SDK will refuse it.
			return append(out, message[copied:]...), copied > 0
		}
		if token.Kind() != '0' || dec.StackDepth() > 4 {
			continue
		}
		number, end := token.String(), int(dec.InputOffset())
		if len(number) >= longDigits && longInteger.MatchString(number) && idPlace.MatchString(string(dec.StackPointer())) {
			out, copied = slices.Concat(out, message[copied:end-len(number)], []byte(longIDPrefix+number+`"`)), end
		}
	}
}

// hasLongNumber reports whether a message has a run of digits as long as a long id. It is a quick test that
// saves parsing nearly every message.
func hasLongNumber(message []byte) bool {
	digits := 0
	for _, c := range message {
		digits++
		if c < '0' || c > '9' {
			digits = 0
		} else if digits == longDigits {
			return true
		}
	}
	return false
}

// unquoteLongIDs turns the ids that [quoteLongIDs] quoted back into numbers, in a message that the SDK has
// written.
func unquoteLongIDs(written []byte) []byte {
	if !bytes.Contains(written, []byte(longIDPrefix)) {
		return written
	}
	return quotedLongID.ReplaceAll(written, []byte("$1"))
}

// A longIDWriter turns quoted ids back into numbers in an HTTP response. It can work on each write alone,
// because the MCP SDK writes each message in one piece.
type longIDWriter struct{ http.ResponseWriter }

func (w longIDWriter) Write(p []byte) (int, error) {
	_, err := w.ResponseWriter.Write(unquoteLongIDs(p))
	return len(p), err
}

func (w longIDWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
