package clientconfig

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/hostfs"
)

// envLine lets a quoted value span lines, so that no line of a private key is taken for a variable's name.
var envLine = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))`)

// ReadEnvFile returns the variables that have a value in the file that an entry's envFile names.
func ReadEnvFile(path string) (map[string]string, error) {
	data, err := hostfs.ReadSmall(path, 1<<20)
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
