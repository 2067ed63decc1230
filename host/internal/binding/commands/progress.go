package commands

import (
	"context"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host/internal/binding"
)

const (
	// reportEvery is how often a running command's output is looked at. A quicker command reports nothing.
	reportEvery = 500 * time.Millisecond
	// maxReportedLine is the longest line that is reported. A longer one is left out.
	maxReportedLine = 1 << 10
)

// reportOutput reports a command's latest line as the progress of call, whenever the command has printed more. The
// number that it reports counts the bytes printed. It returns when ended is closed.
func reportOutput(ctx context.Context, call *binding.Call, out *output, ended <-chan struct{}) {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	for reported := int64(0); ; {
		select {
		case <-ended:
			return
		case <-tick.C:
		}
		line, size := out.latestLine()
		if size > reported {
			reported = size
			call.ReportLine(ctx, size, line)
		}
	}
}

// latestLine returns the last whole line that is not blank, masked, and the size of the output so far. A carriage
// return also ends a line, as in a progress bar.
func (o *output) latestLine() (line string, size int64) {
	o.mu.Lock()
	kept, size, known := string(o.head)+string(o.tail), o.size, 0
	if size > int64(len(kept)) { // Just after the part that was dropped, the rest of a secret could not be recognised.
		known = len(o.head) + o.margin
	}
	o.mu.Unlock()

	// The output may end with the first lines of a secret whose other lines are still to come.
	settled := kept[:o.masker.Settled(kept)]
	lines := strings.TrimRight(settled[:strings.LastIndexAny(settled, "\r\n")+1], " \t\r\n")
	start := strings.LastIndexAny(lines, "\r\n") + 1
	if start < known || len(lines)-start > maxReportedLine {
		return "", size
	}
	return o.masker.Excerpt(kept, start, len(lines)), size
}
