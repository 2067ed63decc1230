package composition

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// FileName is the usual name of a composition file.
const FileName = "frockhost.yaml"

const (
	fileVersion   = 1
	lockExtension = ".lock"
	maxFileSize   = 4 << 20
	maxPackages   = 512
)

// A File is a valid composition file.
type File struct {
	path      string
	members   []Member
	secrets   map[string]Secret
	policy    Policy
	checks    []Check
	platforms []string
	agent     Agent
	listing   Listing
	trust     []Trust
}

// Path returns the file's absolute path.
func (f *File) Path() string { return f.path }

// Dir returns the folder that the file's relative paths start from.
func (f *File) Dir() string { return filepath.Dir(f.path) }

// LockPath returns the file's path with the extension ".lock".
func (f *File) LockPath() string {
	return strings.TrimSuffix(f.path, filepath.Ext(f.path)) + lockExtension
}

// Members returns the packages in the file's order. No two of them have the same Source.
func (f *File) Members() []Member { return f.members }

// Policy returns the file's policy, whose Default is always set.
func (f *File) Policy() Policy { return f.policy }

// Checks returns the tool calls, with their expected results, that `frockhost verify` makes.
func (f *File) Checks() []Check { return f.checks }

// Secrets returns the declared secrets by name.
func (f *File) Secrets() map[string]Secret { return f.secrets }

// Platforms returns the platforms that the file asks the lock to cover, such as "darwin/arm64", sorted.
func (f *File) Platforms() []string { return f.platforms }

// Load reads the composition file at path. It refuses a file that a package has
// written to, until the user has saved it again. Every error is an [*Error].
func Load(path string) (*File, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read is the half of [Load] that comes before [Parse].
func Read(path string) ([]byte, error) {
	data, err := readTrusted(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; name another file with -f, or create one with: frockhost init", err)
	}
	if err != nil {
		return nil, fileError(path, err)
	}
	return data, nil
}

// Parse reads data, YAML or JSON, as the file at path. It opens no file, but
// looks up the working and home folders where a path needs them. Every error is
// an [*Error].
func Parse(path string, data []byte) (*File, error) {
	abs, err := filepath.Abs(path)
	switch {
	case err != nil:
		return nil, fileError(path, err)
	case strings.EqualFold(filepath.Ext(path), lockExtension):
		return nil, fileError(path, fmt.Errorf("this is the name of a lock; name the composition file, such as %s", FileName))
	case len(data) > maxFileSize:
		return nil, fileError(path, fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20))
	}
	data, err = toUTF8(data)
	if err != nil {
		return nil, fileError(path, err)
	}
	f := &File{path: abs, policy: Policy{Default: Allow}, agent: defaultAgent()}
	if err := decodeYAML(path, f.Dir(), data, f.decode); err != nil {
		return nil, err
	}
	return f, nil
}

func fileError(path string, err error) *Error {
	return &Error{Faults: []Fault{{Position: Position{File: path}, Message: err.Error()}}, cause: err}
}

func (f *File) decode(root value) {
	if root.kind != mappingNode {
		root.errorf(`expected a mapping with "version: %d" and "packages:", found %s`, fileVersion, root.kind)
		return
	}
	// A composition file of a newer format may have fields that this host does not know, so its version is the only
	// fault reported.
	if v, ok := root.lookup("version"); ok {
		if n, err := strconv.Atoi(v.text); err == nil && n > fileVersion {
			v.errorf("the file has version %d, and this frockhost reads only version %d; upgrade frockhost", n, fileVersion)
			return
		}
	} else {
		root.errorf(`missing field "version"; add "version: %d"`, fileVersion)
	}
	// Top-level fields whose names begin with "x-" are ignored, so that users have a place to define YAML
	// anchors.
	root.without("x-").fields(fields{
		"version":   decodeVersion,
		"packages":  func(v value) { f.members = decodeMembers(v) },
		"secrets":   func(v value) { f.secrets = decodeSecrets(v) },
		"policy":    f.policy.decode,
		"agent":     f.agent.decode,
		"listing":   f.listing.decode,
		"trust":     func(v value) { f.trust = decodeTrust(v) },
		"checks":    func(v value) { f.checks = listOf(v, decodeCheck) },
		"platforms": func(v value) { f.platforms = sorted(listOf(v, decodePlatform)) },
	})
	root.d.checkSecretUses(f.secrets)
	f.applyTrust()
}

func decodeVersion(v value) {
	if v.text != strconv.Itoa(fileVersion) {
		v.errorf("must be %d", fileVersion)
	}
}

var platformPattern = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9]+$`)

// IsPlatform reports whether name has the form of a platform, such as "linux/amd64".
func IsPlatform(name string) bool { return platformPattern.MatchString(name) }

func decodePlatform(v value) string {
	return v.matching(platformPattern, "a platform as Go names it, such as linux/amd64 or darwin/arm64")
}
