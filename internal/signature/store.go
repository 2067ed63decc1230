package signature

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/manifest"
)

const (
	storeVersion  = 1
	maxStoredSize = 32 << 20
)

// A Store keeps a registry's signatures in a state folder, so that they can be checked again without a network. It keeps
// the signatures and never a verdict, since the keys may change.
type Store struct{ dir string }

// StoreIn returns the store of a state folder.
func StoreIn(stateDir string) Store { return Store{filepath.Join(stateDir, "signatures")} }

type stored struct {
	Version    int      `json:"version"`
	Signatures []Cosign `json:"signatures"`
}

// Load returns the kept signatures that cover the OCI manifest d. A damaged file has none, and can be saved again.
func (s Store) Load(d manifest.Digest) ([]Cosign, error) {
	data, _ := hostfs.ReadSmall(filepath.Join(s.dir, d.Hex()), maxStoredSize)
	var file stored
	_ = json.Unmarshal(data, &file) // Whatever is read of a damaged file is checked like any other signature.
	if file.Version > storeVersion {
		return nil, errors.New("the stored signatures are of a newer format than this frockhost reads; upgrade frockhost")
	}
	return slices.DeleteFunc(file.Signatures, func(c Cosign) bool { return !c.Covers(d) }), nil
}

// Save replaces the kept signatures of the OCI manifest d.
func (s Store) Save(d manifest.Digest, signatures []Cosign) error {
	data, err := json.Marshal(stored{Version: storeVersion, Signatures: signatures})
	if err != nil {
		return err
	}
	if err := statedir.Prepare(s.dir); err != nil {
		return err
	}
	return hostfs.WritePrivate(filepath.Join(s.dir, d.Hex()), data)
}

// Sweep removes the signatures of each OCI manifest for which keep returns false.
func (s Store) Sweep(keep func(d manifest.Digest, kept fs.FileInfo) bool) error {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		d, nameErr := manifest.ParseDigest("sha256:" + e.Name())
		info, statErr := e.Info()
		if nameErr == nil && statErr == nil && !keep(d, info) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, e.Name())))
		}
	}
	return err
}
