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
	// spoolMemory is how many bytes all the spools of a pool may keep in memory. It fits the largest
	// arguments, so a lone call never needs the disk.
	spoolMemory = maxArguments + 1<<20
	spoolDisk   = 4 << 30
	blockSize   = 16 << 10
)

// ErrNoSpace is wrapped by the errors of writing to a [Spool].
var ErrNoSpace = errors.New("there is no space for the message to wait in")

// Crowded reports whether the spools have used half of their disk space. A server that can slow its sender
// down should then do so.
func (p *Pool) Crowded() bool { return p.onDisk.Load() > spoolDisk/2 }

// A Spool holds the bytes of a message that is waiting for its share of the server's memory. It keeps them in
// memory while its pool can spare that, and the rest in a file. The bytes may be secret, so the file is encrypted
// under a key that is never stored. Write all the bytes, then read them, then close the spool, from one goroutine
// at a time.
type Spool struct {
	pool   *Pool
	size   int64
	blocks [][]byte

	file    *os.File
	named   bool // named says that the file could not be removed while open, so Close must remove it.
	onDisk  int64
	key     cipher.Block
	sealer  cipher.Stream
	scratch []byte
}

// NewSpool returns an empty spool, which the caller must close.
func (p *Pool) NewSpool() *Spool { return &Spool{pool: p} }

// Len returns the number of bytes that have been written to the spool.
func (s *Spool) Len() int64 { return s.size }

// Write appends p to the spool, and never waits for memory. It fails if the disk does, or if the pool's spools
// are full.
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

// keep copies the start of p to the spool's memory, up to one block, and returns the number of bytes. It
// returns 0 once the spool must use its file.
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

// spill encrypts the start of p and writes it to the spool's file, and returns the number of bytes.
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
	// The file is removed at once, so that it vanishes with the process however that ends. On Windows the
	// removal fails, since the file is open.
	s.named = os.Remove(s.file.Name()) != nil
	return nil
}

// keyStream returns the cipher stream for the spool's file. Its counter can safely start at zero, because each
// key encrypts only one file.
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

// Bytes returns all that has been written to the spool.
func (s *Spool) Bytes() ([]byte, error) {
	data := make([]byte, s.size)
	if _, err := io.ReadFull(s.reader(), data); err != nil {
		return nil, fmt.Errorf("read back a message that was set aside: %w", err)
	}
	return data, nil
}

// Close discards the spool's bytes. It is idempotent.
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
