package mcpserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/frockhost/frockhost/internal/jsoncount"
	"github.com/frockhost/frockhost/internal/schema"
)

// maxValues bounds what the SDK decodes, such as _meta, before the host sees a call. Like maxMessage,
// it is above the host's own limit.
const maxValues = 2 * schema.MaxValues

var errManyValues = fmt.Errorf("the message has more than %d JSON values", maxValues)

// boundValues refuses a body that would take too much memory to decode.
func boundValues(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength >= 0 && r.ContentLength <= maxValues {
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
		switch _, long := errors.AsType[*http.MaxBytesError](err); {
		case long:
			http.Error(w, errLongLine.Error(), http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, "reading the request: "+err.Error(), http.StatusBadRequest)
		case jsoncount.Exceeds(body, maxValues):
			http.Error(w, errManyValues.Error(), http.StatusRequestEntityTooLarge)
		default:
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		}
	})
}
