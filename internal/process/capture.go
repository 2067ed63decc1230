package process

import (
	"os"

	"github.com/hashicorp/go-hclog"
)

// A Capture takes what a program prints, as a plugin's output is taken: masked, logged at a bounded
// rate, and with its last lines kept.
type Capture struct {
	output *output
	aside  *lineWriter
}

// NewCapture returns a capture and the file to give to the program. The caller closes the file, and
// closes the capture once the program has ended. mask may be nil.
func NewCapture(logger hclog.Logger, mask func(string) string) (*Capture, *os.File, error) {
	o := newOutput(logger)
	if mask != nil {
		o.mask = mask
	}
	c := &Capture{output: o, aside: o.stream(nil)}
	w, err := o.pipe(o.stream(nil))
	return c, w, err
}

// Line adds a line that the program printed elsewhere.
func (c *Capture) Line(line []byte) {
	_, _ = c.aside.Write(line) // it never fails
	c.aside.flush()
}

// Tail returns the last lines, safe to print.
func (c *Capture) Tail() []string { return c.output.tail() }

// Close waits, briefly, for the rest of the output.
func (c *Capture) Close() {
	c.output.drain()
	c.output.flush()
}
