package version

import "runtime/debug"

// Commit returns the git commit that this program was built from, and whether the sources differed from that
// commit. The id is empty unless the sources were in a repository.
func Commit() (id string, modified bool) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", false
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			id = setting.Value
		case "vcs.modified":
			modified = setting.Value == "true"
		}
	}
	return id, modified && id != "" // A repository may have no commit yet.
}
