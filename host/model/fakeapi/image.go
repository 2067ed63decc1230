package fakeapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"image"
	_ "image/gif"  // The APIs take GIF,
	_ "image/jpeg" // JPEG
	_ "image/png"  // and PNG.
	"strings"
	"sync"

	"github.com/frockhost/frockhost/sdk"
)

// A picture is an image in a request. Its MediaType is the one that its content shows, or empty if it is damaged.
type picture struct {
	sdk.Attachment
	width, height int
	encoded       int // encoded is the length in base64.
}

// pictures maps base64 to its picture, since a conversation sends each image again at every step.
var pictures sync.Map

func (j *judgement) picture(encoded string) picture {
	cached, ok := pictures.Load(encoded)
	if !ok {
		cached, _ = pictures.LoadOrStore(encoded, readPicture(encoded))
	}
	j.images = append(j.images, cached.(picture))
	return cached.(picture)
}

func readPicture(encoded string) picture {
	p := picture{encoded: len(encoded)}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return p
	}
	p.Data = data
	p.width, p.height = webpSize(data)
	if p.width > 0 {
		p.MediaType = "image/webp"
	} else if decoded, format, err := image.Decode(bytes.NewReader(data)); err == nil {
		size, _, _ := image.DecodeConfig(bytes.NewReader(data)) // A GIF's canvas may be larger than its first frame.
		p.MediaType, p.width, p.height = "image/"+format, max(size.Width, decoded.Bounds().Dx()), max(size.Height, decoded.Bounds().Dy())
	}
	return p
}

// webpSize returns the size of a WebP image, or zeros if data is not one or is cut short. It decodes no pixels.
func webpSize(data []byte) (width, height int) {
	if len(data) < 26 || string(data[:4]) != "RIFF" || string(data[8:12]) != "WEBP" || int(binary.LittleEndian.Uint32(data[4:])) > len(data)-8 {
		return 0, 0
	}
	var head [32]byte
	copy(head[:], data)
	at := func(i int) int { return int(binary.LittleEndian.Uint32(head[i:])) }
	switch string(data[12:16]) {
	case "VP8 ":
		return at(26) & 0x3fff, at(28) & 0x3fff
	case "VP8L":
		return at(21)&0x3fff + 1, at(21)>>14&0x3fff + 1
	case "VP8X":
		return at(24)&0xffffff + 1, at(27)&0xffffff + 1
	}
	return 0, 0
}

// anthropicImage judges the image at path in a request to the Messages API.
func (j *judgement) anthropicImage(path, mediaType, encoded string) (sdk.Attachment, *Error) {
	p := j.picture(encoded)
	var e *Error
	switch {
	case j.Blind:
		e = invalid("%s: This model does not support image input.", path)
	case len(encoded) > 5<<20:
		e = invalid("%s.image.source.base64: image exceeds 5 MB maximum: %d bytes > 5242880 bytes", path, len(encoded))
	case p.MediaType == "":
		e = invalid("Could not process image")
	case p.MediaType != mediaType:
		e = invalid("%s.image.source.base64.data: Image does not match the provided media type %s", path, mediaType)
	case max(p.width, p.height) > 8000:
		e = invalid("%s.image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels", path)
	}
	return p.Attachment, e
}

// anthropicImages judges all the images of a request to the Messages API together.
func (j *judgement) anthropicImages() *Error {
	if limit := cmp.Or(j.MaxImages, 600); len(j.images) > limit {
		return invalid("Too much media: 0 document pages + %d images > %d", len(j.images), limit)
	}
	for _, p := range j.images {
		if len(j.images) > 20 && max(p.width, p.height) > 2000 {
			return invalid("At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels")
		}
	}
	return nil
}

// openAIImage judges an image's data URL in a request to either of OpenAI's APIs.
func (j *judgement) openAIImage(url string) (sdk.Attachment, *Error) {
	head, encoded, _ := strings.Cut(url, ";base64,")
	p := j.picture(encoded)
	var e *Error
	switch limit := cmp.Or(j.MaxImages, 500); {
	case j.Blind:
		e = invalid("Invalid content type. image_url is only supported by certain models.")
	case !strings.HasPrefix(head, "data:image/"):
		e = invalid("Invalid image URL. Expected a base64-encoded data URL with an image MIME type.").at("", "invalid_value")
	case p.MediaType == "" || len(p.Data) > 20<<20:
		e = invalid("You uploaded an unsupported image. Please make sure your image is valid.").at("", "image_parse_error")
	case len(j.images) > limit:
		e = invalid("Exceeded maximum number of images (%d) allowed in the request.", limit)
	}
	return p.Attachment, e
}
