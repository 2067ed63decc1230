package version

import "runtime/debug"

// Commit returns the commit that this program was built from, and whether the sources differed from it.
// The id is empty unless they were in a repository.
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
	return id, modified && id != "" // a repository may have no commit yet
}
