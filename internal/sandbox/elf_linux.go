//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
)

// These constants are the few facts about 64-bit little-endian ELF files that inspect needs. Package debug/elf
// reads far more, and is not meant for hostile files.
const (
	elfMagic      = "\x7fELF\x02\x01"
	elfHeaderSize = 64
	elfMachineAt  = 18
	elfTableAt    = 32
	elfCountAt    = 56
	elfEntrySize  = 56
	elfInterp     = 3
)

var elfMachines = map[string]uint16{"amd64": 62, "arm64": 183}

// inspect checks that program is an executable for this machine, and reports
// whether it needs a dynamic loader.
func inspect(program io.ReaderAt) (dynamic bool, err error) {
	order := binary.LittleEndian
	header := make([]byte, elfHeaderSize)
	n, err := program.ReadAt(header, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return false, fmt.Errorf("cannot read the program: %w", err)
	case bytes.HasPrefix(header, []byte("#!")):
		return false, errors.New("the program is a script, whose interpreter would not be pinned; use a compiled program")
	case n < len(header) || !bytes.HasPrefix(header, []byte(elfMagic)) || order.Uint16(header[elfMachineAt:]) != elfMachines[runtime.GOARCH]:
		return false, fmt.Errorf("the program is not an executable for linux/%s", runtime.GOARCH)
	}
	table := make([]byte, elfEntrySize*int(order.Uint16(header[elfCountAt:])))
	if _, err := program.ReadAt(table, int64(order.Uint64(header[elfTableAt:]))); err != nil {
		return false, fmt.Errorf("the program is damaged: cannot read its segment table: %w", err)
	}
	for ; len(table) > 0; table = table[elfEntrySize:] {
		if order.Uint32(table) == elfInterp {
			return true, nil
		}
	}
	return false, nil
}
