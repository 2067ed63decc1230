package process

import (
	"os"

	"github.com/hashicorp/go-hclog"
)

// A Capture collects what an existing program prints, in the same way as a plugin's output: it masks secrets,
// logs at a bounded rate, and keeps the last lines.
type Capture struct {
	output *output
	aside  *lineWriter
}

// NewCapture returns a capture and the file to give to the program. The caller closes the file, and
// closes the capture once the program has ended.
func NewCapture(logger hclog.Logger, mask func(string) string) (*Capture, *os.File, error) {
	o := newOutput(logger)
	o.mask = mask
	c := &Capture{output: o, aside: o.stream(nil)}
	w, err := o.pipe(o.stream(nil))
	return c, w, err
}

// Line adds a line that the program printed on another stream than the captured one.
func (c *Capture) Line(line []byte) {
	// A lineWriter's Write never fails.
	_, _ = c.aside.Write(line)
	c.aside.flush()
}

// Tail returns the first and last lines of the program's output, in a form that is safe to print.
func (c *Capture) Tail() []string { return c.output.tail() }

// Close waits briefly for the rest of an ended program's output, and logs it.
func (c *Capture) Close() {
	c.output.drain()
	c.output.flush()
}
