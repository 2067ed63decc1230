package mount

import (
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/internal/composition"
)

// makeGrantedFolders makes the missing folders of the project that p is granted. A folder that cannot be made is
// only logged, since whatever needs it then fails with the remedy.
func (m *mounter) makeGrantedFolders(p *composition.Package) {
	for _, grant := range p.Grants.Workspace {
		if err := fsgrant.MakeMissing(m.file, grant.Path, m.StateDir, m.SecretFiles...); err != nil {
			m.Logger.Info("a granted folder is missing and is not made", "path", grant.Path, "reason", err)
		}
	}
}
