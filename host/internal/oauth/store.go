package oauth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/internal/statedir"
	"github.com/frockhost/frockhost/internal/store"
)

const (
	// folder is where a state folder keeps logins. No grant opens any part of a state folder.
	folder        = "logins"
	formatVersion = 1
	maxFile       = 4 << 20
	// maxMasked is how many of a login's tokens are masked, past ones included. A server can force a refresh at every
	// request, so they cannot all be kept.
	maxMasked = 64
	// lockRetry is how often a process asks for a login's lock while another holds it.
	lockRetry = 10 * time.Millisecond
)

// A login is the file of one [Account]. Before the user has logged in, it holds at most a challenge.
type login struct {
	Version int    `json:"version"`
	URL     string `json:"url"`
	// Challenge holds the WWW-Authenticate headers of the server's latest refusal.
	Challenge []string `json:"challenge,omitempty"`
	// Scopes are those that the user has agreed to. A later login asks for them again, beside any new ones.
	Scopes []string `json:"scopes,omitempty"`
	// Hosts are those that the login has led to, as an http grant names them.
	Hosts []string `json:"hosts,omitempty"`

	AccessToken  string    `json:"accessToken,omitempty"`
	RefreshToken string    `json:"refreshToken,omitempty"`
	Expiry       time.Time `json:"expiry,omitzero"`

	// The remaining fields say how to refresh the tokens.
	TokenURL     string           `json:"tokenURL,omitempty"`
	Resource     string           `json:"resource,omitempty"`
	ClientID     string           `json:"clientID,omitempty"`
	ClientSecret string           `json:"clientSecret,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"authStyle,omitempty"`
}

// path returns the login's file. Its name depends on the URL, so a package that moves to another URL has no login.
func (a *Account) path() string {
	sum := sha256.Sum256([]byte(a.URL))
	return filepath.Join(a.StateDir, folder, fmt.Sprintf("%s.%x.json", a.ID, sum[:16]))
}

// read returns the login as it is now, which is empty if there is no file.
func (a *Account) read() (*login, error) {
	l := &login{Version: formatVersion, URL: a.URL}
	data, err := hostfs.ReadSmall(a.path(), maxFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		return nil, err
	}
	err = json.Unmarshal(data, l)
	switch {
	case l.Version > formatVersion:
		return nil, fmt.Errorf("%s has version %d, and this frockhost reads only up to version %d; upgrade frockhost", a.path(), l.Version, formatVersion)
	case err != nil || l.URL != a.URL:
		return nil, fmt.Errorf("%s is damaged; to remove it, run: frockhost logout %s", a.path(), a.ID)
	}
	a.mask(l.AccessToken, l.RefreshToken, l.ClientSecret)
	return l, nil
}

// Hosts returns the hosts that an http grant must name if the login is to be refreshed or made again.
func (a *Account) Hosts() ([]string, error) {
	l, err := a.read()
	if err != nil {
		return nil, err
	}
	return l.Hosts, nil
}

// HasTokens reports whether the user has logged in. A file that cannot be read counts, so that nobody removes it.
func (a *Account) HasTokens() bool {
	l, err := a.read()
	return err != nil || l.AccessToken != "" || l.RefreshToken != ""
}

// Remove deletes the login, and leaves those that the package has to other URLs.
func (a *Account) Remove() error { return os.RemoveAll(a.path()) }

func (a *Account) mask(values ...string) {
	for _, value := range values {
		if value != "" {
			a.Vault.RememberLatest("login."+a.ID, value, maxMasked)
		}
	}
}

// update reads the login under its lock, and stores whatever change makes of it.
func (a *Account) update(ctx context.Context, change func(*login) error) error {
	unlock, err := lock(ctx, a.StateDir, a.ID)
	if err != nil {
		return err
	}
	defer unlock()
	l, err := a.read()
	if err != nil {
		return err
	}
	before, _ := json.Marshal(l) // The login has just been decoded, so it can be encoded.
	if err := change(l); err != nil {
		return err
	}
	a.mask(l.AccessToken, l.RefreshToken, l.ClientSecret)
	after, err := json.Marshal(l)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	if err := statedir.Prepare(filepath.Dir(a.path())); err != nil {
		return err
	}
	return hostfs.WritePrivate(a.path(), after)
}

// lock waits for the lock of a package's logins.
func lock(ctx context.Context, stateDir, id string) (unlock func(), _ error) {
	for {
		unlock, err := statedir.Lock(stateDir, "login/"+id)
		if !errors.Is(err, store.ErrHeld) {
			return unlock, err
		}
		select {
		case <-time.After(lockRetry):
		case <-ctx.Done():
			return nil, fmt.Errorf("the login is %w: %w", err, context.Cause(ctx))
		}
	}
}

// Logout removes every login of the package with this id, including those to URLs that it no longer has. It
// reports whether there was any.
func Logout(ctx context.Context, stateDir, id string) (removed bool, _ error) {
	unlock, err := lock(ctx, stateDir, id)
	if err != nil {
		return false, err
	}
	defer unlock()
	dir := filepath.Join(stateDir, folder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	for _, entry := range entries {
		// A name with a dot in front is a copy that a crash left behind while the login was being written.
		if strings.HasPrefix(strings.TrimPrefix(entry.Name(), "."), id+".") {
			removed, err = true, errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return removed, err
}
