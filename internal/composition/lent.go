package composition

import (
	"os"
	"sync"
)

// lent holds the values that stand in for unset variables, by the variable's name.
var lent sync.Map

// Lend has the secrets that are read from an unset variable read value instead, until the caller calls restore.
//
// The value stays out of the environment. A stranger's file may have chosen both it and the name, and there it would
// steer this process and the programs that it runs unconfined, such as npm.
func Lend(variable, value string) (restore func()) {
	if _, taken := lent.LoadOrStore(variable, value); taken {
		return func() {}
	}
	return func() { lent.Delete(variable) }
}

// FromEnv returns the value of the secret's variable, or else the one that [Lend] has given it, or "".
func (s Secret) FromEnv() string {
	if value := os.Getenv(s.Env); value != "" {
		return value
	}
	stored, _ := lent.Load(s.Env)
	value, _ := stored.(string)
	return value
}
