package gitrepo

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
)

// A kept file is firstLine, and then objects as git cat-file --batch prints them: a line with the id, the kind and
// the size, the content, and a newline. The tag comes first, if there is one, and then the commit.
const (
	magic     = "frockhost git "
	firstLine = magic + "1\n"
)

const (
	blobObject   = "blob"
	treeObject   = "tree"
	commitObject = "commit"
	tagObject    = "tag"

	sha256Digits = 2 * sha256.Size
	// maxParsed bounds the objects that are read into memory, which are all but the contents of files.
	maxParsed = 16 << 20
)

// ErrDamaged means that a kept revision no longer holds the objects of its commit.
var ErrDamaged = errors.New("the stored revision does not hash to its commit")

// An object is the place of a git object in a kept file.
type object struct {
	id, kind     string
	offset, size int64
}

// objects is the index of a kept file, by id.
type objects struct {
	file  io.ReaderAt
	byID  map[string]object
	tagID string // tagID is the id of the file's annotated tag, or "".
}

// readObjects indexes a kept file, and checks that each object in it has the id that it claims. It stops after the
// object with the id last, and reads all if that is "".
func readObjects(file *io.SectionReader, last string) (*objects, error) {
	r := bufio.NewReaderSize(file, 64<<10)
	switch line, _ := r.ReadSlice('\n'); {
	case string(line) == firstLine:
	case bytes.HasPrefix(line, []byte(magic)):
		return nil, errors.New("the stored revision is of a newer format than this frockhost reads; upgrade frockhost")
	default:
		return nil, fmt.Errorf("%w: its first line is gone", ErrDamaged)
	}
	index := &objects{file: file, byID: map[string]object{}}
	for offset := int64(len(firstLine)); offset < file.Size(); {
		line, _ := r.ReadSlice('\n')
		o, ok := parseHeader(string(line))
		if !ok {
			return nil, fmt.Errorf("%w: there is no object at byte %d", ErrDamaged, offset)
		}
		o.offset = offset + int64(len(line))
		if err := o.copy(io.Discard, r); err != nil {
			return nil, err
		}
		_, _ = r.Discard(1)
		index.byID[o.id], offset = o, o.offset+o.size+1
		if o.kind == tagObject {
			index.tagID = o.id
		}
		if o.id == last {
			break
		}
	}
	return index, nil
}

func parseHeader(line string) (o object, ok bool) {
	fields := strings.Fields(line)
	if len(fields) != 3 || !fullID.MatchString(fields[0]) {
		return object{}, false
	}
	size, err := strconv.ParseUint(fields[2], 10, 40)
	return object{id: fields[0], kind: fields[1], size: int64(size)}, err == nil
}

// copy copies the object's content from r to w, and fails if that does not hash to its id. Git has already looked for
// the known collisions of SHA-1 during the download.
func (o object) copy(w io.Writer, r io.Reader) error {
	var sum hash.Hash
	if len(o.id) == sha256Digits {
		sum = sha256.New()
	} else {
		sum = sha1.New()
	}
	_, _ = fmt.Fprintf(sum, "%s %d\x00", o.kind, o.size)
	if _, err := io.Copy(io.MultiWriter(w, sum), io.LimitReader(r, o.size)); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != o.id {
		return fmt.Errorf("%w: the object %s has changed", ErrDamaged, o.id)
	}
	return nil
}

func (o object) in(file io.ReaderAt) io.Reader { return io.NewSectionReader(file, o.offset, o.size) }

func (x *objects) find(kind, id string) (object, error) {
	o := x.byID[id]
	if o.kind != kind {
		return object{}, fmt.Errorf("%w: the %s %.64q is missing", ErrDamaged, kind, id)
	}
	return o, nil
}

func (x *objects) read(kind, id string) ([]byte, error) {
	o, err := x.find(kind, id)
	if err != nil {
		return nil, err
	}
	if o.size > maxParsed {
		return nil, fmt.Errorf("the %s %s is larger than the limit of %d MiB", kind, id, maxParsed>>20)
	}
	var content bytes.Buffer
	err = o.copy(&content, o.in(x.file))
	return content.Bytes(), err
}

// header returns the value of the first field of that name in a commit or a tag, or "".
func header(content []byte, name string) string {
	head, _, _ := bytes.Cut(content, []byte("\n\n"))
	for line := range bytes.Lines(head) {
		if value, ok := bytes.CutPrefix(line, []byte(name+" ")); ok {
			return strings.TrimSuffix(string(value), "\n")
		}
	}
	return ""
}
