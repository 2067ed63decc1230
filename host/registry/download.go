package registry

import (
	"context"
	"errors"
	"io"

	orasregistry "oras.land/oras-go/v2/registry"

	"github.com/frockhost/frockhost/manifest"
)

// maxResumes bounds how often one download is taken up again.
const maxResumes = 4

// A download reads a blob or a manifest. If the connection breaks, it goes on from the same byte on a new one.
type download struct {
	ctx     context.Context
	session *session
	from    orasregistry.ReferenceFetcher
	what    string
	digest  manifest.Digest

	body    io.ReadCloser
	began   int64 // began is the offset at which body was opened.
	offset  int64
	resumes int
}

func (s *session) download(ctx context.Context, from orasregistry.ReferenceFetcher, kind string, d manifest.Digest) (io.ReadCloser, error) {
	r := &download{ctx: ctx, session: s, from: from, what: kind + " " + string(d), digest: d}
	if err := r.connect(); err != nil {
		return nil, s.explain(ctx, r.what, err)
	}
	return r, nil
}

// connect opens the content at the download's offset.
func (d *download) connect() error {
	_, body, err := d.from.FetchReference(d.ctx, string(d.digest))
	if err != nil {
		return err
	}
	d.body, d.began = body, d.offset
	if ranges, ok := body.(io.Seeker); ok {
		_, err = ranges.Seek(d.offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, body, d.offset)
	}
	return err
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	for err != nil && d.worthResuming(err) {
		d.resumes++
		_ = d.body.Close()
		err = d.connect()
	}
	return n, d.session.explain(d.ctx, d.what, err)
}

// worthResuming gives up on a connection that stalled before it brought anything, since each try is a long wait.
func (d *download) worthResuming(err error) bool {
	return d.ctx.Err() == nil && d.resumes < maxResumes && (d.offset > d.began || !errors.Is(err, errStalled))
}

func (d *download) Close() error { return d.body.Close() }
