package inflight

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	// spoolMemory is what all the spools of a pool keep in memory. A lone call thus never needs the disk.
	spoolMemory = maxArguments + 1<<20
	spoolDisk   = 4 << 30
	blockSize   = 16 << 10
)

// ErrNoSpace is wrapped by the errors of writing to a [Spool].
var ErrNoSpace = errors.New("there is no space for the message to wait in")

// Crowded reports whether the spools are half full, so that a sender who can be held back should be.
func (p *Pool) Crowded() bool { return p.onDisk.Load() > spoolDisk/2 }

// A Spool holds bytes that have no room yet. It keeps them in memory while its pool can spare that, and
// the rest in a file. The bytes may be secret, so the file is encrypted under a key that is never stored.
// Write all the bytes, then read them, then close it, from one goroutine at a time.
type Spool struct {
	pool   *Pool
	size   int64
	blocks [][]byte

	file    *os.File
	named   bool // whether the file is still to be removed
	onDisk  int64
	key     cipher.Block
	sealer  cipher.Stream
	scratch []byte
}

// NewSpool returns an empty spool, which the caller must close.
func (p *Pool) NewSpool() *Spool { return &Spool{pool: p} }

// Len returns the number of bytes that have been written.
func (s *Spool) Len() int64 { return s.size }

// Write never waits for room. It fails if the disk does, or if the pool's spools are full.
func (s *Spool) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		taken := s.keep(p[n:])
		if taken == 0 {
			taken, err = s.spill(p[n:])
		}
		n += taken
	}
	s.size += int64(n)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return n, nil
}

// keep copies to memory as much of p as one block takes, which may be nothing.
func (s *Spool) keep(p []byte) int {
	if s.file != nil {
		return 0
	}
	if len(s.blocks) == 0 || len(s.blocks[len(s.blocks)-1]) == blockSize {
		if !s.pool.memory.TryAcquire(blockSize) {
			return 0
		}
		s.blocks = append(s.blocks, make([]byte, 0, blockSize))
	}
	last := &s.blocks[len(s.blocks)-1]
	p = p[:min(len(p), blockSize-len(*last))]
	*last = append(*last, p...)
	return len(p)
}

// spill writes the start of p to the file.
func (s *Spool) spill(p []byte) (int, error) {
	if s.file == nil {
		if err := s.create(); err != nil {
			return 0, err
		}
	}
	sealed := s.scratch[:min(len(p), len(s.scratch))]
	s.onDisk += int64(len(sealed))
	if s.pool.onDisk.Add(int64(len(sealed))) > spoolDisk {
		return 0, fmt.Errorf("%d GiB are waiting already", spoolDisk>>30)
	}
	s.sealer.XORKeyStream(sealed, p[:len(sealed)])
	return s.file.Write(sealed)
}

func (s *Spool) create() (err error) {
	var key [16]byte
	rand.Read(key[:])
	s.key, err = aes.NewCipher(key[:])
	if err != nil {
		return err
	}
	s.sealer, s.scratch = s.keyStream(), make([]byte, 2*blockSize)
	s.file, err = os.CreateTemp(s.pool.dir, "spool-")
	if err != nil {
		return err
	}
	// A file with no name goes with the process, however that ends. Windows removes no file that is open.
	s.named = os.Remove(s.file.Name()) != nil
	return nil
}

// keyStream can count from zero, because a key serves one file.
func (s *Spool) keyStream() cipher.Stream { return cipher.NewCTR(s.key, make([]byte, aes.BlockSize)) }

func (s *Spool) reader() io.Reader {
	parts := make([]io.Reader, 0, len(s.blocks)+1)
	for _, block := range s.blocks {
		parts = append(parts, bytes.NewReader(block))
	}
	if s.file != nil {
		parts = append(parts, cipher.StreamReader{S: s.keyStream(), R: io.NewSectionReader(s.file, 0, s.onDisk)})
	}
	return io.MultiReader(parts...)
}

// Bytes returns all that has been written.
func (s *Spool) Bytes() ([]byte, error) {
	data := make([]byte, s.size)
	if _, err := io.ReadFull(s.reader(), data); err != nil {
		return nil, fmt.Errorf("read back a message that was set aside: %w", err)
	}
	return data, nil
}

// Close discards the bytes. It is idempotent.
func (s *Spool) Close() {
	s.pool.memory.Release(int64(len(s.blocks)) * blockSize)
	s.pool.onDisk.Add(-s.onDisk)
	if s.file != nil {
		s.file.Close()
	}
	if s.named {
		os.Remove(s.file.Name())
	}
	*s = Spool{pool: s.pool}
}
