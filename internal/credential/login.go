package credential

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// login matches USER:PASSWORD@PLACE, and Oracle's USER/PASSWORD@PLACE. It captures the scheme of Oracle's JDBC driver,
	// the user, the separator and the password, which runs to the last @.
	login = regexp.MustCompile(`(?:^|[\s=,;"'])((?i:jdbc:oracle:\w+:))?(\$\{[^{}]*\}|\w[\w$#.@%+\[\]-]*)([/:])` +
		`(\\?"[^"]+"|/?[^\s"/][^\s"]*)@`)
	// version and branch match what follows the @ in the name of a package, an image or a repository.
	version = regexp.MustCompile(`^([~^<>=]*v?\d+(\.(\d+|x|\*)){0,2}([-+][\w.]+)?|latest|[0-9a-f]{7,40})($|[\s"',#])|^sha256:`)
	branch  = regexp.MustCompile(`^(main|master|HEAD)($|[\s"',#])`)
)

// inLogins returns the passwords in those connection strings of value that are no URLs.
func inLogins(value string) (spans []Span) {
	for _, m := range login.FindAllStringSubmatchIndex(value, -1) {
		user, separator, password, place := value[m[4]:m[5]], value[m[6]:m[7]], value[m[8]:m[9]], value[m[1]:]
		if isJDBC := m[2] >= 0; isJDBC || !isOtherName(user, separator, password) && !isRevision(separator+password, place) {
			spans = append(spans, Span{m[8], m[9], "password"})
		}
	}
	return spans
}

// isOtherName reports whether what has the form of a login is a path, or an address of some kind.
func isOtherName(user, separator, password string) bool {
	if separator == "/" {
		// Oracle takes a dot in a user or a slash in a password only in quotes.
		return strings.Contains(user, ".") || strings.Contains(password, "/") && !strings.HasSuffix(password, `"`)
	}
	return slices.Contains([]string{"jdbc", "mailto", "npm"}, user) || strings.Contains(password, "://") || port.MatchString(password) && password[0] != '/'
}

// isRevision reports whether the text after an @ says which revision of name is meant. A host may have a branch's name,
// so a branch counts only after a path.
func isRevision(name, after string) bool {
	return version.MatchString(after) || strings.Contains(name, "/") && branch.MatchString(after)
}
