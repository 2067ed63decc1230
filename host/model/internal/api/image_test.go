package api

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// Encoded returns a striped image in a format other than WebP.
func Encoded(format string, width, height int) []byte {
	m := image.NewGray(image.Rect(0, 0, width, height))
	for i := range m.Pix {
		m.Pix[i] = byte(i * i)
	}
	var b bytes.Buffer
	switch format {
	case "png":
		_ = png.Encode(&b, m)
	case "jpeg":
		_ = jpeg.Encode(&b, m, nil)
	case "gif":
		_ = gif.Encode(&b, m, nil)
	}
	return b.Bytes()
}

// blankWebP returns a lossless WebP of one colour, whose pixels take no bits at all.
func blankWebP(width, height int) []byte {
	data := binary.LittleEndian.AppendUint32([]byte("RIFF\x14\x00\x00\x00WEBPVP8L\x08\x00\x00\x00\x2f"), uint32(width-1|(height-1)<<14))
	return append(data, 0x88, 0x88, 0x08)
}

// Showing returns a request whose history has one step for each list of images.
func Showing(steps ...[][]byte) *model.Request {
	req := &model.Request{
		Tools:    []sdk.Tool{{Name: "look", InputSchema: []byte(`{"type":"object"}`)}},
		Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: "Hi"}}},
	}
	for i, images := range steps {
		var results []model.Message
		asks := model.Message{Message: sdk.Message{Role: sdk.RoleAssistant}}
		for j, data := range images {
			id := fmt.Sprintf("call_%d_%d", i, j)
			asks.Calls = append(asks.Calls, sdk.Call{ID: id, Name: "look", Arguments: []byte("{}")})
			res := &sdk.Result{Attachments: []sdk.Attachment{{MediaType: "image/bmp", Data: data}}}
			results = append(results, model.Message{Message: sdk.Message{Role: sdk.RoleTool, CallID: id, Result: res}})
		}
		req.Messages = slices.Concat(req.Messages, []model.Message{asks}, results)
	}
	return req
}

// shown returns what is sent for each image of req: its media type, or the line in its place.
func shown(t testing.TB, req *model.Request) (out []string) {
	f, err := Fit(t.Context(), req, Rules{})
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range f.Request.Messages {
		if text, images := Result(m.Result); len(images) > 0 {
			out = append(out, images[0].MediaType)
		} else if m.Result != nil {
			out = append(out, text)
		}
	}
	return out
}

func TestOnlyASoundImageIsSent(t *testing.T) {
	for _, format := range []string{"png", "jpeg", "gif", "webp"} {
		sized := func(width, height int) []byte {
			if format == "webp" {
				return blankWebP(width, height)
			}
			return Encoded(format, width, height)
		}
		good := sized(64, 64)
		garbled := slices.Clone(good)
		if format == "webp" {
			copy(garbled[25:], "\xff\xff\xff")
		} else {
			copy(garbled[len(good)-44:], bytes.Repeat([]byte{0xff, 0xc4}, 10))
		}
		for name, c := range map[string]struct {
			data []byte
			want string
		}{
			"good":      {good, "image/" + format},
			"widest":    {sized(8000, 1), "image/" + format},
			"too wide":  {sized(8001, 1), "over 8,000 pixels"},
			"too tall":  {sized(1, 8001), "over 8,000 pixels"},
			"too heavy": {slices.Concat(good, make([]byte, maxImageBytes)), "over 3.75 MiB"},
			"a header":  {good[:17], damaged},
			"cut short": {good[:len(good)-2], damaged},
			"garbled":   {garbled, damaged},
		} {
			if got := shown(t, Showing([][]byte{c.data}))[0]; !strings.Contains(got, c.want) || strings.HasPrefix(c.want, "image/") && got != c.want {
				t.Errorf("%s, %s: got %s, want %s", format, name, got, c.want)
			}
		}
	}
	if got := shown(t, Showing([][]byte{[]byte("<svg/>")}))[0]; got != "[An attachment cannot be shown: image/bmp, 6 bytes]" {
		t.Errorf("got %s", got)
	}
}

func TestAPNGIsSentWithoutAnOptionalChunkThatIsBroken(t *testing.T) {
	good := Encoded("png", 9, 9)
	const afterHeader = 33
	flawed := slices.Concat(good[:afterHeader], []byte("\x00\x00\x00\x02iCCPab????"), good[afterHeader:])
	if _, err := png.Decode(bytes.NewReader(flawed)); err == nil {
		t.Fatal("a strict decoder takes the image as it is")
	}
	f, err := Fit(t.Context(), Showing([][]byte{flawed}), Rules{})
	if err != nil {
		t.Fatal(err)
	}
	if text, images := Result(f.Request.Messages[2].Result); len(images) != 1 || !bytes.Equal(images[0].Data, good) {
		t.Errorf("got %q and %d images", text, len(images))
	}
}

func TestAnImageThatWouldCostTooMuchIsNotDecoded(t *testing.T) {
	huge := Encoded("png", 1, 1)
	copy(huge[16:], "\x00\x00\x1f\x40\x00\x00\x1f\x40")
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	scans := slices.Concat(Encoded("jpeg", 8, 8), bytes.Repeat([]byte("\xff\xda"), maxPasses))
	for i, data := range [][]byte{huge, blankWebP(8000, 8000), scans} {
		if p := newPicture(data); p.flaw != "" || p.decodable {
			t.Errorf("image %d: got %+v", i, p)
		}
	}
	if p := newPicture(blankWebP(4096, 4096)); !p.decodable {
		t.Errorf("got %+v", p)
	}
}

func TestAnImageIsDecodedOnce(t *testing.T) {
	data := Encoded("png", 7, 7)
	shown(t, Showing([][]byte{data}))
	if seenPictures.picture(slices.Clone(data)).isCorrupt(nil) {
		t.Error("the picture was decoded again")
	}
}

func TestOldImagesGoInSteps(t *testing.T) {
	small, large := Encoded("png", 2000, 1), Encoded("png", 2001, 1)
	for name, c := range map[string]struct {
		image       []byte
		steps, most int
	}{
		"small": {small, 160, 100},
		"large": {large, 40, 20},
		"heavy": {slices.Concat(small, make([]byte, 2_000_000)), 16, 8},
	} {
		var before []string
		changes := 0
		for n := 1; n <= c.steps; n++ {
			got := shown(t, Showing(slices.Repeat([][][]byte{{c.image}}, n)...))
			sent := n - slices.Index(got, "image/png")
			if sent > c.most || sent < min(n, c.most/2) || n <= c.most && sent != n || got[n-1] != "image/png" {
				t.Fatalf("%s: %d of %d are sent", name, sent, n)
			}
			if !slices.Equal(got[:n-1], before) {
				changes++
			}
			before = got
		}
		if changes != 2 {
			t.Errorf("%s: the start of the conversation changed %d times", name, changes)
		}
	}
	if got := shown(t, Showing(slices.Repeat([][]byte{large}, 21))); slices.Index(got, "image/png") != 1 {
		t.Errorf("one step with 21 images: got %v", got)
	}
}

func FuzzImage(f *testing.F) {
	for _, data := range [][]byte{Encoded("png", 3, 3), Encoded("jpeg", 3, 3), Encoded("gif", 3, 3), blankWebP(3, 3)} {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := shown(t, Showing([][]byte{data}))[0]
		if _, _, err := image.DecodeConfig(bytes.NewReader(data)); err != nil && !strings.Contains(got, "cannot be shown") {
			t.Errorf("sent as %s, though: %v", got, err)
		}
	})
}
