package doctor

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/composition"
)

func (r *Report) checkSecrets(file *composition.File) {
	secrets, plain := file.Secrets(), host.PlainSecrets(file)
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		from, err := findSecret(secrets[name])
		if err != nil {
			r.add("secret "+name, Warn, err.Error())
		} else if !slices.Contains(plain, name) {
			r.add("secret "+name, OK, from)
		}
	}
	for _, name := range plain {
		r.add("secret "+name, Warn, "its value is too plain to mask everywhere, since it could be ordinary text",
			"It is masked only in the output of a package that is given it, and in replies to requests that carried it.",
			"If it is a real secret, choose a value of 12 characters or more.")
	}
}

// findSecret returns where a secret is, without reading it.
func findSecret(s composition.Secret) (string, error) {
	if s.File != "" {
		_, err := os.Stat(s.File)
		return s.File, err
	}
	if os.Getenv(s.Env) == "" {
		return "", fmt.Errorf("$%s is not set", s.Env)
	}
	return "$" + s.Env, nil
}
