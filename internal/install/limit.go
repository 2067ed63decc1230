package install

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/frockhost/frockhost/internal/blobs"
)

// maxWritten is how much a tool may write in one folder. More than that could not be pinned. Tests lower it.
var maxWritten int64 = blobs.MaxSize

// entryCost is what each file and folder counts beside its content, so that empty ones are bounded too.
const entryCost = 512

// limitGrowth measures the folders until ctx ends, and calls stop once one of them is too large. Neither npm nor uv can
// be given a limit, and a small archive can unpack to fill a disk.
func limitGrowth(ctx context.Context, stop context.CancelCauseFunc, dirs []string) {
	const shortestPause = 100 * time.Millisecond
	for pause := shortestPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		for _, dir := range dirs {
			if sizeOf(ctx, dir) > maxWritten {
				stop(problem(fmt.Sprintf("its dependencies take more than %d MiB, which is the limit", maxWritten>>20),
					"The install was stopped, and its files are removed."))
			}
		}
		pause = max(shortestPause, 9*time.Since(began)) // Measuring takes at most a tenth of the time.
	}
}

// sizeOf returns how much a folder holds so far. It returns 0 for "".
func sizeOf(ctx context.Context, dir string) (size int64) {
	// A file that cannot be measured has just been moved or removed by the tool.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return ctx.Err()
		}
		size += entryCost
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return ctx.Err()
	})
	return size
}
