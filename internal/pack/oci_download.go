package pack

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/frockhost/frockhost/internal/oci"
)

// obtain makes sure that the blob store holds a file of the revision intact. A file that has to be downloaded is
// stored only if it hashes to its digest and passes check. what names the file for the user.
func (r ociRevision) obtain(ctx context.Context, what string, file oci.File, check func(io.Reader) error) error {
	if r.Blobs.Check(file.Digest) == nil {
		_ = r.Blobs.Touch(file.Digest) // The new time only keeps gc from taking the blob before a lock names it.
		return nil
	}
	registry, err := r.registry()
	if err != nil {
		return err
	}
	download, err := registry.Blob(ctx, r.member.Repository, file.Digest)
	if err != nil {
		return err
	}
	defer download.Close()

	spool, err := os.CreateTemp(r.StateDir, "download-")
	if err != nil {
		return err
	}
	defer (&artifact{file: spool, scratch: spool.Name()}).close()
	// A file without a name goes with the process, even if that is killed. Windows refuses, and removes it at the end.
	_ = os.Remove(spool.Name())

	shown := r.newMeter(fmt.Sprintf("fetching %s of %s", what, cmp.Or(r.id, r.member.Source)), file.Size)
	if err := oci.Copy(io.MultiWriter(spool, shown), download, what, file.Digest, file.Size); err != nil {
		return err
	}
	if err := check(io.NewSectionReader(spool, 0, file.Size+1)); err != nil {
		return err
	}
	return r.storeBlob("copy of "+what, file.Digest, spool)
}

// A meter reports the progress of a transfer as it begins, and at each step after that.
type meter struct {
	job         *job
	doing       string
	done, total int64
}

// meterStep is the least number of bytes between two reports. A large transfer has a report for each tenth.
const meterStep = 8 << 20

func (j *job) newMeter(doing string, total int64) *meter {
	j.progress(fmt.Sprintf("%s (%s)", doing, sizeInWords(total)))
	return &meter{job: j, doing: doing, total: total}
}

func (m *meter) Write(p []byte) (int, error) {
	step, before := max(m.total/10, meterStep), m.done
	m.done += int64(len(p))
	if m.done/step > before/step && m.done < m.total {
		m.job.progress(fmt.Sprintf("%s: %d%%", m.doing, 100*m.done/m.total))
	}
	return len(p), nil
}

func sizeInWords(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
