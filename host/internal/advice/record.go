package advice

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/frockhost/frockhost/internal/hostfs"
	"github.com/frockhost/frockhost/manifest"
)

const (
	recordFolder  = "refusals"
	recordVersion = 1
	// maxKept is how many refusals are kept for one package, and keepFor is for how long.
	maxKept = 32
	keepFor = 14 * 24 * time.Hour
	// refreshAfter is how long a refusal that repeats is not written again.
	refreshAfter = time.Minute
)

// A Record keeps refusals in a state folder. Each is a file of its own, named for its package and its content, so any
// number of processes add to the record without a lock. It is safe for concurrent use.
type Record struct {
	dir    string
	logger hclog.Logger

	mu sync.Mutex
	// paces holds a limiter for each package, since a refusal costs a package nothing and a write costs the host a sync.
	paces map[string]*rate.Limiter
}

// A keptRefusal is the content of one of a record's files.
type keptRefusal struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Refusal
}

// NewRecord returns the record in a state folder. It creates nothing before there is a refusal to keep.
func NewRecord(stateDir string, logger hclog.Logger) *Record {
	return &Record{dir: filepath.Join(stateDir, recordFolder), logger: logger, paces: map[string]*rate.Limiter{}}
}

// key names the package in a record. Several compositions may share a state folder.
func (a *Adviser) key() string {
	return manifest.Sum([]byte(hostfs.RealPath(a.File.Path()) + "\x00" + a.Member.Source)).Short()
}

// add keeps a refusal. A failure to do so is only logged, since the refusal itself is being dealt with.
func (rec *Record) add(key string, r Refusal) {
	path := filepath.Join(rec.dir, key+"-"+manifest.Sum(fmt.Append(nil, r)).Short()+".json")
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) < refreshAfter {
		return
	}
	allowed := rec.allow(key)
	if !allowed {
		return
	}
	data, err := json.Marshal(keptRefusal{recordVersion, time.Now().UTC(), r})
	if err == nil {
		err = os.MkdirAll(rec.dir, 0o700)
	}
	if err == nil {
		err = hostfs.WritePrivate(path, data)
	}
	if err != nil {
		rec.logger.Warn("a refusal could not be kept for doctor", "error", err)
	}
	rec.prune()
}

func (rec *Record) allow(key string) bool {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if rec.paces[key] == nil {
		rec.paces[key] = rate.NewLimiter(1, 2*maxKept)
	}
	return rec.paces[key].Allow()
}

// files returns the record's files by their package's key, latest first.
func (rec *Record) files() (map[string][]fs.FileInfo, error) {
	entries, err := os.ReadDir(rec.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	byKey := map[string][]fs.FileInfo{}
	for _, entry := range entries {
		// Another process may have pruned the file.
		if info, err := entry.Info(); err == nil {
			key, _, _ := strings.Cut(entry.Name(), "-")
			byKey[key] = append(byKey[key], info)
		}
	}
	for _, files := range byKey {
		slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	}
	return byKey, err
}

// prune removes what is too old or too much, for every package, and so also for those that have been removed.
func (rec *Record) prune() {
	byKey, _ := rec.files() // The next write tries again.
	for _, files := range byKey {
		for i, info := range files {
			if i >= maxKept || time.Since(info.ModTime()) > keepFor {
				_ = os.Remove(filepath.Join(rec.dir, info.Name())) // Another process may have been first.
			}
		}
	}
}

// list returns a package's refusals, latest first. It skips a damaged file, which the next such refusal replaces.
func (rec *Record) list(key string) (all []keptRefusal, _ error) {
	byKey, err := rec.files()
	for _, info := range byKey[key] {
		var kept keptRefusal
		path := filepath.Join(rec.dir, info.Name())
		data, _ := hostfs.ReadSmall(path, 1<<20)
		damaged := json.Unmarshal(data, &kept) != nil
		if kept.Version > recordVersion {
			return nil, fmt.Errorf("%s has version %d, and this frockhost reads only up to version %d; upgrade frockhost", path, kept.Version, recordVersion)
		}
		if !damaged && time.Since(kept.Time) <= keepFor {
			all = append(all, kept)
		}
	}
	return all, err
}
