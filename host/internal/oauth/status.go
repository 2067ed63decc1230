package oauth

import "time"

// A Status is what the state folder knows of a login.
type Status string

// The statuses of a login.
const (
	// NotAsked means that there is no login, and that the server has not been seen to want one.
	NotAsked Status = "not asked"
	// Needed means that the server has asked for a login, or that the login has expired for good.
	Needed   Status = "needed"
	LoggedIn Status = "logged in"
)

// Status returns what is known of the login without asking the server.
func (a *Account) Status() (Status, error) {
	switch l, err := a.read(); {
	case err != nil:
		return "", err
	case l.RefreshToken != "", l.AccessToken != "" && (l.Expiry.IsZero() || l.Expiry.After(time.Now())):
		return LoggedIn, nil
	case l.AccessToken != "", len(l.Challenge) > 0:
		return Needed, nil
	}
	return NotAsked, nil
}
