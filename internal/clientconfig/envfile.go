package clientconfig

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
)

const maxEnvFileSize = 1 << 20

// envLine lets a quoted value span lines, so that no line of a private key is taken for a variable's name.
var envLine = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?(\w[\w.-]*)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))`)

// ReadEnvFile returns the variables that have a value in the file that an entry's envFile names.
func ReadEnvFile(path string) (map[string]string, error) {
	data, err := hostfs.ReadSmall(path, maxEnvFileSize)
	variables := map[string]string{}
	for _, m := range envLine.FindAllStringSubmatch(string(charset.Decode(data)), -1) {
		// A value that is only padding belongs to a line of base64.
		if value := strings.ReplaceAll(m[2], `\n`, "\n") + m[3] + strings.TrimSpace(m[4]); strings.Trim(value, "=") != "" {
			variables[m[1]] = value
		}
	}
	if len(variables) > maxEnvVariables {
		return nil, fmt.Errorf("%s has more than %d variables", path, maxEnvVariables)
	}
	return variables, err
}

var (
	anyLineBreak = regexp.MustCompile(`\r\n|[\r\n\x{2028}\x{2029}]`)
	// anyEnvLine matches whatever some client may take for a variable, and captures its name.
	anyEnvLine = regexp.MustCompile(`^\s*(?:export\s+)?([^#=:\s][^=:]*?)\s*[=:]`)
	// base64End matches the last line of a key, whose padding is no sign of a variable.
	base64End = regexp.MustCompile(`^[A-Za-z0-9+/]*[a-z][A-Za-z0-9+/]*={1,2}$`)
)

// CheckEnvFile returns an error if the file may set a variable that is not harmless. Clients differ over colons and over
// quotes that span lines, so it judges each line by itself.
func CheckEnvFile(path string, isHarmless func(name string) bool) error {
	data, err := hostfs.ReadSmall(path, maxEnvFileSize)
	for i, line := range anyLineBreak.Split(string(charset.Decode(data)), -1) {
		if m := anyEnvLine.FindStringSubmatch(line); m != nil && !base64End.MatchString(line) && !isHarmless(m[1]) {
			return fmt.Errorf("line %d sets a variable that could steer frockhost itself", i+1)
		}
	}
	return err
}
