package api

// This file tells whether an attachment is an image that model APIs can read.

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"hash/maphash"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"sync"

	"golang.org/x/image/webp"
)

const (
	maxImageBytes = 5 << 20 * 3 / 4 // APIs take an image of at most 5 MiB once it is encoded in base64.
	maxImageSide  = 8000
	// A few kilobytes can unpack to hundreds of megabytes. So an image is decoded only if it has at most
	// maxDecodedPixels, and if its decoder passes over them at most maxPasses times.
	maxDecodedPixels = 16 << 20
	maxPasses        = 32
)

// A format is a kind of image that model APIs take.
type format struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	// whole reports whether data has the end that the format gives a file. It decodes nothing.
	whole func(data []byte) bool
	// opaque, if set, reports whether data is beyond the decoder, or would take it too long.
	opaque func(data []byte) bool
}

var formats = map[string]format{
	"image/png": {
		config: png.DecodeConfig, decode: png.Decode,
		whole: func(data []byte) bool { return bytes.Contains(data, []byte("IEND\xae\x42\x60\x82")) },
	},
	"image/jpeg": {
		config: jpeg.DecodeConfig, decode: jpeg.Decode, whole: jpegEnds,
		// Each scan of a progressive JPEG is a pass over all of its pixels, and may take only a few bytes.
		opaque: func(data []byte) bool { return bytes.Count(data, []byte("\xff\xda")) > maxPasses },
	},
	"image/gif": {
		config: gif.DecodeConfig, decode: gif.Decode, // Decode reads only the first frame, as the APIs do.
		whole: func(data []byte) bool { return bytes.HasSuffix(bytes.TrimRight(data, "\x00\r\n "), []byte("\x00;")) },
	},
	"image/webp": {
		config: webp.DecodeConfig, decode: webp.Decode,
		whole: func(data []byte) bool { return int64(binary.LittleEndian.Uint32(data[4:]))+8 <= int64(len(data)) },
		// The decoder cannot read an animation, which a flag in the extended header announces.
		opaque: func(data []byte) bool { return string(data[12:16]) == "VP8X" && data[20]&2 != 0 },
	},
}

// jpegEnds reports whether a JPEG has its end marker. It skips the segments before the first scan, since they may hold
// a thumbnail with an end marker of its own.
func jpegEnds(data []byte) bool {
	at := 2
	for at+4 <= len(data) && data[at] == 0xff && data[at+1] != 0xda && data[at+1] != 0xff {
		at += 2 + int(binary.BigEndian.Uint16(data[at+2:]))
	}
	return at < len(data) && bytes.Contains(data[at:], []byte("\xff\xd9"))
}

// withoutBrokenExtras returns a PNG without those of its optional chunks, such as a colour profile, whose checksum is
// wrong. Viewers skip such a chunk, so real files have them, but strict decoders refuse the whole image. Any other
// data is returned as it is.
func withoutBrokenExtras(data []byte) []byte {
	const signature, framing = "\x89PNG\r\n\x1a\n", 12 // A chunk has a length, a type and a checksum of 4 bytes each.
	if !bytes.HasPrefix(data, []byte(signature)) {
		return data
	}
	var kept []byte
	copied := 0
	for at := len(signature); at+framing <= len(data); {
		size := binary.BigEndian.Uint32(data[at:])
		if int64(size) > int64(len(data)-at-framing) {
			break
		}
		end := at + framing + int(size)
		optional := data[at+4]&0x20 != 0
		if optional && crc32.ChecksumIEEE(data[at+4:end-4]) != binary.BigEndian.Uint32(data[end-4:]) {
			kept, copied = append(kept, data[copied:at]...), end
		}
		at = end
	}
	if kept == nil {
		return data
	}
	return append(kept, data[copied:]...)
}

// A picture is what is known of an attachment's content.
type picture struct {
	// mediaType is the type that the content shows, since APIs check it against the declared one. It is empty
	// unless the content begins like one of the formats.
	mediaType string
	// flaw says why no API would take the image, as far as that shows without decoding it.
	flaw string
	// side is the length of the longer side in pixels.
	side   int
	digest string
	// decodable is set if the image can be decoded within the bounds.
	decodable bool

	once    sync.Once
	corrupt bool
}

const damaged = "it is damaged or cut short"

func newPicture(data []byte) *picture {
	mediaType := http.DetectContentType(data)
	f, known := formats[mediaType]
	if !known {
		return &picture{}
	}
	size, err := f.config(bytes.NewReader(data))
	sum := sha256.Sum256(data)
	p := &picture{mediaType: mediaType, side: max(size.Width, size.Height), digest: hex.EncodeToString(sum[:8])}
	switch {
	case len(data) > maxImageBytes:
		p.flaw = "it is over 3.75 MiB"
	case err != nil, min(size.Width, size.Height) == 0, !f.whole(data):
		p.flaw = damaged
	case p.side > maxImageSide:
		p.flaw = "it is over 8,000 pixels a side"
	default:
		p.decodable = size.Width*size.Height <= maxDecodedPixels && (f.opaque == nil || !f.opaque(data))
	}
	return p
}

// decoding is held while an image is decoded, so that the pixels of only one are in memory.
var decoding sync.Mutex

// isCorrupt reports whether data, the picture's content, fails to decode. Only the first call does the work.
func (p *picture) isCorrupt(data []byte) bool {
	p.once.Do(func() {
		if p.decodable {
			decoding.Lock()
			defer decoding.Unlock()
			_, err := formats[p.mediaType].decode(bytes.NewReader(data))
			p.corrupt = err != nil
		}
	})
	return p.corrupt
}

// An album remembers pictures by a hash of their content, since every step sends the history's images again. A full
// album is emptied.
type album struct {
	seed     maphash.Seed
	mu       sync.Mutex
	pictures map[uint64]*picture
}

var seenPictures = album{seed: maphash.MakeSeed()}

func (a *album) picture(data []byte) *picture {
	const maxPictures = 8192
	key := maphash.Bytes(a.seed, data)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pictures == nil || len(a.pictures) == maxPictures {
		a.pictures = map[uint64]*picture{}
	}
	if a.pictures[key] == nil {
		a.pictures[key] = newPicture(data)
	}
	return a.pictures[key]
}
