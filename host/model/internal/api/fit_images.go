package api

// This file chooses the images that a request carries, and puts a line of text in the place of each other one.
//
// The choice depends only on the conversation and the mends, so it is the same in every process. Leaving out an old
// image changes the start of the conversation, which voids the API's cache and any thinking that is bound to it. So old
// images go many at a time, and the steps after that leave the start alone.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// These are the mends for images.
const (
	// imageLimit gives the most images that the server takes in one request, which may be 0.
	imageLimit = "max_images"
	// byteLimit gives the most bytes of images to put in one request.
	byteLimit = "max_image_bytes"
	// badImage gives the digest of an image that the server cannot read.
	badImage = "bad_image"
	// suspectImages lists the keys of images that were refused together. Each is sent if a later call returns it.
	suspectImages = "suspect_images"
)

// A quota bounds the images of one request.
type quota struct {
	count int
	// countIfLarge bounds the count too, if any image has a side of over largeSide pixels.
	countIfLarge int
	bytes        int
}

const largeSide = 2000

// usualQuota holds Anthropic's limits for its smaller models. They serve for every API, since they are below OpenAI's,
// and routers serve Anthropic's models through OpenAI's APIs. In base64 the bytes leave a quarter of a request's 32 MB
// for text.
var usualQuota = quota{count: 100, countIfLarge: 20, bytes: 18_000_000}

// mended returns q within the limits that a server has turned out to have.
func (q quota) mended(mends model.Mends) quota {
	for _, limit := range mends.Values(imageLimit) {
		q.count = min(q.count, decode[int]([]byte(limit)))
	}
	for _, limit := range mends.Values(byteLimit) {
		q.bytes = min(q.bytes, decode[int]([]byte(limit)))
	}
	return q
}

// excuse says why an image is outside the quota.
func (q quota) excuse(image *shownImage) string {
	switch {
	case q.count == 0:
		return "the model takes no images"
	case len(image.Data) > q.bytes:
		return "it is too large for the model's API"
	}
	return "a request holds only the newest images; to see this one, get it again"
}

func (q quota) half() quota { return quota{q.count / 2, q.countIfLarge / 2, q.bytes / 2} }

// newest returns the longest tail of images that is within the quota.
func (q quota) newest(images []*shownImage) []*shownImage {
	size, large := 0, false
	for i, image := range slices.Backward(images) {
		size, large = size+len(image.Data), large || image.side > largeSide
		if n := len(images) - i; n > q.count || large && n > q.countIfLarge || size > q.bytes {
			return images[i+1:]
		}
	}
	return images
}

// A shownImage is an attachment of the fitted request that may be sent as an image.
type shownImage struct {
	*sdk.Attachment
	*picture
	callID string
	// turn counts the assistant's messages before the image.
	turn int
}

// key tells this image from any other, and from the same one in another result.
func (s *shownImage) key() string {
	sum := sha256.Sum256([]byte(s.digest + s.callID))
	return fmt.Sprintf("%x", sum[:6])
}

// withhold replaces the image with a line that says why it is missing.
func (s *shownImage) withhold(why string) {
	line := fmt.Sprintf("[An image cannot be shown (%s, %d bytes): %s]", s.mediaType, len(s.Data), why)
	*s.Attachment = sdk.Attachment{MediaType: "text/plain", Data: []byte(line)}
}

// fitImages leaves only those images in the request that the API will take, each with its true media type.
func (f *Fitted) fitImages(ctx context.Context, rules Rules) error {
	mends := f.Request.Mends
	bad, suspect := listed(mends, badImage), listed(mends, suspectImages)
	// The quota comes first. It bounds what is decoded, and an image that is refused later does not move its edge.
	for _, image := range usualQuota.mended(mends).keep(f.gatherImages(rules)) {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case slices.Contains(bad, image.digest):
			image.withhold("the model's API refused it")
		case slices.Contains(suspect, image.key()):
			image.withhold("the model's API refused one of several images; to see this one, get it again by itself")
		case image.isCorrupt(image.Data):
			image.withhold(damaged)
		default:
			image.MediaType = image.mediaType
			f.images = append(f.images, image)
		}
	}
	return nil
}

// gatherImages returns the images of each step's results, and replaces those that cannot be sent in any case. It
// copies each result that has attachments, so that they can be changed.
func (f *Fitted) gatherImages(rules Rules) [][]*shownImage {
	steps := [][]*shownImage{nil}
	for i, m := range f.Request.Messages {
		if m.Role == sdk.RoleAssistant {
			steps = append(steps, nil)
		}
		if m.Result == nil || len(m.Result.Attachments) == 0 {
			continue
		}
		res, turn := *m.Result, len(steps)-1
		res.Attachments = slices.Clone(res.Attachments)
		f.Request.Messages[i].Result = &res
		for j, a := range res.Attachments {
			res.Attachments[j].Data = withoutBrokenExtras(a.Data)
			image := &shownImage{&res.Attachments[j], seenPictures.picture(res.Attachments[j].Data), m.CallID, turn}
			switch {
			case a.IsText():
			case image.mediaType == "":
				line := fmt.Sprintf("[An attachment cannot be shown: %.80s, %d bytes]", a.MediaType, len(a.Data))
				res.Attachments[j] = sdk.Attachment{MediaType: "text/plain", Data: []byte(strings.ToValidUTF8(line, ""))}
			case image.flaw != "":
				image.withhold(image.flaw)
			case res.IsError && rules.TextErrors:
				image.withhold("an error holds only text")
			case len(f.Request.Tools) == 0:
				image.withhold("this request holds only text")
			default:
				steps[turn] = append(steps[turn], image)
			}
		}
	}
	return steps
}

// keep returns the images to send, and withholds the others. Whenever a step's images take the request over the
// quota, the oldest go until half of the quota is left. The step's own images go only if they alone are over it.
func (q quota) keep(steps [][]*shownImage) (kept []*shownImage) {
	for _, images := range steps {
		kept = append(kept, images...)
		if len(images) == 0 || len(q.newest(kept)) == len(kept) {
			continue
		}
		n := len(kept) - max(len(q.half().newest(kept)), len(q.newest(images)))
		for _, image := range kept[:n] {
			image.withhold(q.excuse(image))
		}
		kept = kept[n:]
	}
	return kept
}

// Servers share no codes for these refusals. Local ones answer them with 500, and OpenRouter with 404.
var (
	takesNoImages = regexp.MustCompile(`(?i)(?:not|n't|that) support (?:images|image (?:input|content)|image(?:$|[.,;"])|vision|multi-?modal)` +
		`|(?:images|image.(?:url|input|content)s?|vision|multi-?modal \w+)\W* (?:is|are) (?:not|only) (?:supported|enabled)` +
		`|not an? (?:multi-?modal|vision)|unknown variant .(?:input_)?image|required for image input|content.* must be a string`)
	tooManyImages = regexp.MustCompile(`(?i)too (?:much media|many images)|(?:number of|at most \d+|up to \d+) image|images? per (?:request|prompt)`)
	statedLimit   = regexp.MustCompile(`(?i)(?:>|at most|up to|(?:max|limit)[a-z ]*):? \(?(\d+)`)
	cannotDecode  = regexp.MustCompile(`(?i)(?:failed to|cannot|could not|unable to) (?:load|decode|process|identify)\b.*\bimage`)
	aboutImage    = regexp.MustCompile(`(?i)image|\bmedia.type`)
)

// imageRemedy returns the remedy if a server has refused the request, which was sent as body, for its images.
func (f *Fitted) imageRemedy(failure *model.Error, body any) (_ remedy, found bool) {
	says := failure.Message
	switch {
	case len(f.images) == 0:
		return remedy{}, false
	case failure.Kind == model.TooLong:
		return f.lighten(says, body)
	case takesNoImages.MatchString(says):
		return limitImages(0), true
	case blamesRequest(failure) && tooManyImages.MatchString(says):
		limit := 1 // One image is the only number that is sure to pass.
		if stated := statedLimit.FindStringSubmatch(says); stated != nil {
			limit = decode[int]([]byte(stated[1]))
		}
		return limitImages(min(limit, len(f.images)-1)), true
	case failure.Kind == model.Rejected && aboutImage.MatchString(says), cannotDecode.MatchString(says):
		return withholdImages(f.suspects(says, body)), true
	}
	return remedy{}, false
}

// lighten returns the remedy if a server or a proxy has refused a request for its bytes, and most of those are images.
// Compaction would not help, since it keeps the newest results. A server seldom states its limit, so the remedy halves.
func (f *Fitted) lighten(says string, body any) (_ remedy, found bool) {
	size := 0
	for _, image := range f.images {
		size += len(image.Data)
	}
	found = strings.Contains(says, "answered 413") && !strings.Contains(says, "token") && 2*size > len(encode(body))
	return remedy{model.Mend{Name: byteLimit, Value: strconv.Itoa(size / 2)}, fmt.Sprintf("a request now holds at most %d bytes of images", size/2)}, found
}

func limitImages(n int) remedy {
	return remedy{model.Mend{Name: imageLimit, Value: strconv.Itoa(n)}, fmt.Sprintf("a request now holds at most %d images", n)}
}

// withholdImages returns the remedy that leaves out suspects. If they differ, the next request is sure to be valid
// only without all of them, but none is known to be bad.
func withholdImages(suspects []*shownImage) remedy {
	var keys, digests []string
	for _, image := range suspects {
		keys, digests = append(keys, image.key()), append(digests, image.digest)
	}
	if len(slices.Compact(digests)) == 1 {
		return remedy{model.Mend{Name: badImage, Value: digests[0]}, "the image is left out"}
	}
	return remedy{model.Mend{Name: suspectImages, Value: strings.Join(keys, " ")}, fmt.Sprintf("%d images are left out", len(keys))}
}

// suspects returns the images that a refusal may be about. Those are the ones at the place that it names, if it names
// one. Of them, the ones that came before the model's last reply have been accepted once.
func (f *Fitted) suspects(says string, body any) []*shownImage {
	named := partNamedIn(says, body)
	suspects := narrow(f.images, func(image *shownImage) bool {
		return bytes.Contains(named, base64.StdEncoding.AppendEncode(nil, image.Data))
	})
	accepted, lastTurn := map[string]bool{}, f.images[len(f.images)-1].turn
	for _, image := range f.images {
		accepted[image.digest] = accepted[image.digest] || image.turn < lastTurn
	}
	return narrow(suspects, func(image *shownImage) bool { return !accepted[image.digest] })
}

// narrow returns the images that pass a test, or all of them if none does.
func narrow(images []*shownImage, test func(*shownImage) bool) []*shownImage {
	passed := slices.DeleteFunc(slices.Clone(images), func(image *shownImage) bool { return !test(image) })
	if len(passed) == 0 {
		return images
	}
	return passed
}

var bodyPath = regexp.MustCompile(`\b(?:messages|input)[.\[]\d[\w.\[\]]*`)

// partNamedIn returns the JSON of the part of body whose path is in message, or nil. It skips a step of the path that
// is not in the body, such as the type of a block, which Anthropic writes there.
func partNamedIn(message string, body any) []byte {
	path := bodyPath.FindString(message)
	if path == "" {
		return nil
	}
	part := encode(body)
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if inner := children(part).get(step); kind(inner) == '{' || kind(inner) == '[' {
			part = inner
		}
	}
	return part
}
