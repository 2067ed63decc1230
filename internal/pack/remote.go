package pack

import (
	"bytes"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/manifest"
)

// storeRemote returns the code of a remote server, which has no artifact. Its manifest is all that can be pinned.
func (j *job) storeRemote(m *manifest.Manifest) (composition.Code, error) {
	return j.code(m, ""), j.storeBlob("manifest", m.Hash(), bytes.NewReader(m.Canonical()))
}
