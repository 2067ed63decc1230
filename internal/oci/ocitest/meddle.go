package ocitest

import "net/http"

// CutAfter returns a meddler that breaks the connection of each answer after n bytes of its body.
func CutAfter(n int) Meddler { return Interrupt(n, func(*http.Request) {}) }

// Interrupt is like [CutAfter], but calls meanwhile when the n bytes have been sent, and before the connection breaks.
func Interrupt(n int, meanwhile func(*http.Request)) Meddler {
	return func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		registry.ServeHTTP(&cutWriter{ResponseWriter: w, left: n, meanwhile: func() { meanwhile(r) }}, r)
	}
}

type cutWriter struct {
	http.ResponseWriter
	left      int
	meanwhile func()
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if n == len(p) || err != nil {
		return n, err
	}
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	w.meanwhile()
	panic(http.ErrAbortHandler)
}
