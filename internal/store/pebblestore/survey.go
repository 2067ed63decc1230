package pebblestore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
)

// A survey finds out whether a database's files hold every commit that the high-water mark requires. A survey
// changes nothing and takes no lock. One is taken before each opening, because opening destroys the evidence:
// pebble deletes the logs that it has replayed, however little of them it could read, and the tables that its
// manifest does not list. The steps are:
//
//  1. Read the mark, which gives the last commit that must be present.
//  2. Read the last commit's number from the tables that the manifest lists.
//  3. Follow the logs from that commit, which must reach the mark with no gap. A truncated or damaged
//     manifest lists an older set of tables, and so shows as a gap too.
type survey struct {
	files vfs.FS
	dir   string
	names []string // names lists the files in dir, sorted.

	format int // format is the store's format version, or 0 if no file gives one.
	marked bool
	tables []table // tables holds the tables that the manifest lists.

	damage []store.Damage
	// incomplete says that whole commits may be missing, so that any key may be affected.
	incomplete bool
}

// takeSurvey surveys the database in dir. Damage is reported in the survey. An error means that the files
// could not be examined, or have a newer format.
func takeSurvey(files vfs.FS, dir string) (*survey, error) {
	names, err := listSorted(files, dir)
	if err != nil {
		return nil, explain("open", dir, err)
	}
	s := &survey{files: files, dir: dir, names: names, format: formatOf(names)}
	if s.format > formatVersion {
		return nil, fmt.Errorf("store %q has format %d, and this frockhost reads format %d: upgrade frockhost, or choose another folder with --state", dir, s.format, formatVersion)
	}
	if len(names) == 0 && midRepair(files, dir) {
		s.lose(store.Damage{Problem: "its repair has not finished"})
		return s, nil
	}
	if err := s.look(); err != nil {
		return nil, explain("open", dir, err)
	}
	return s, nil
}

func listSorted(files vfs.FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

// look fills in the survey. It reads the high-water mark before the logs, because a concurrent writer only
// adds to the logs, so the logs can never seem to be behind the mark.
func (s *survey) look() error {
	m, err := readMark(s.files, s.dir)
	s.marked = err == nil
	if !errors.Is(err, fs.ErrNotExist) || s.format >= firstMarkedFormat {
		if err := s.loseIfDamaged(markName, err); err != nil {
			return err
		}
	}
	if !s.marked && len(s.numbered(logSuffix)) == 0 && len(s.numbered(tableSuffix)) == 0 {
		return nil // The database is new, or its creation was interrupted.
	}
	inTables, known, err := s.readTables()
	if err != nil || !known {
		return err
	}
	return s.readLogs(inTables, m.required())
}

// loseIfDamaged records that commits may be missing, if err means that file is damaged. It returns any other
// error unchanged.
func (s *survey) loseIfDamaged(file string, err error) error {
	if err == nil || !isDamage(err) {
		return err
	}
	d := damageOf(err)
	if errors.Is(err, fs.ErrNotExist) {
		d.Problem = missingFile
	}
	d.File = cmp.Or(d.File, file)
	s.lose(d)
	return nil
}

const missingFile = "it is missing"

func (s *survey) lose(d store.Damage) {
	s.incomplete = true
	s.report(d)
}

// report adds d to the survey, unless damage to the same file is already recorded.
func (s *survey) report(d store.Damage) {
	if !slices.ContainsFunc(s.damage, func(known store.Damage) bool { return known.File == d.File }) {
		s.damage = append(s.damage, d)
	}
}

// readTables lists the database's tables, and returns the number of commits that they hold. known is false if
// damage hides that number.
func (s *survey) readTables() (commits uint64, known bool, _ error) {
	manifest, err := s.readManifest()
	if err != nil {
		return 0, false, s.loseIfDamaged(manifest, err)
	}
	db, err := inspect(tablesOnly{s.files}, s.dir)
	if err != nil {
		return 0, false, s.loseIfDamaged(manifest, err)
	}
	defer db.Close()
	levels, err := db.SSTables()
	if err != nil { // Pebble fails to list any table if one of them is missing.
		s.lose(store.Damage{File: manifest, Problem: "it is cut or damaged, or a table that it lists is missing"})
		return 0, false, nil // The error has been recorded as damage, so the survey itself has not failed.
	}
	for _, info := range slices.Concat(levels...) {
		t := listedTable(info)
		s.tables = append(s.tables, t)
		if err := s.checkTable(t, t.checkSize(s.files, s.dir)); err != nil {
			return 0, false, err
		}
	}
	at, err := readStamp(db)
	return at.last, err == nil, s.loseIfDamaged("", err)
}

// checkTable records t as damaged if err means damage. It returns any other error unchanged.
func (s *survey) checkTable(t table, err error) error {
	switch {
	case err == nil || !isDamage(err):
		return err
	case errors.Is(err, fs.ErrNotExist):
		s.report(store.Damage{File: t.name, Problem: missingFile})
	case errors.Is(err, errTableSize):
		s.report(store.Damage{File: t.name, Problem: err.Error()})
	default:
		s.report(store.Damage{File: t.name, Problem: unreadablePart})
	}
	return nil
}

// readManifest returns the name of pebble's manifest. A store that release 0.1.0 wrote has no high-water mark
// to reveal a damaged manifest, so for such a store readManifest also verifies the manifest's checksums.
func (s *survey) readManifest() (name string, _ error) {
	found, err := pebble.Peek(s.dir, s.files)
	if err != nil {
		return "", err
	}
	if !found.Exists {
		return "marker.manifest.*", fs.ErrNotExist
	}
	name = s.files.PathBase(found.ManifestFilename)
	if s.marked {
		return name, nil
	}
	var records recordFile
	err = s.readRecords(name, &records, func([]byte) error { return nil })
	if err == nil && records.garbled {
		err = errors.New(unreadablePart)
	}
	return name, err
}

// readLogs follows the commits in the logs as far as pebble would, starting after reached, which is the last
// commit in the tables. It records damage if the logs end before the commit required.
func (s *survey) readLogs(reached, required uint64) error {
	suspectLog := ""
	for _, name := range s.numbered(logSuffix) {
		log := recordFile{log: uint32(numberOf(name)), keep: stampEnd}
		err := s.readRecords(name, &log, func(record []byte) error {
			at, stamped := stampOf(record)
			required = max(required, at.synced)
			switch {
			case !stamped && log.broken && !s.marked:
				// A store from release 0.1.0 does not record how many commits it has. The only sign of damage is
				// then a readable record after an unreadable one.
				s.lose(store.Damage{File: name, Problem: unreadablePart})
			case at.last == reached+1 && !log.broken:
				reached, suspectLog = at.last, name
			case at.last > reached && log.broken:
				suspectLog = name
			}
			return nil
		})
		if err := s.loseIfDamaged(name, err); err != nil {
			return err
		}
	}
	if reached < required {
		s.lose(gap(suspectLog, reached, required))
	}
	return nil
}

func gap(log string, reached, required uint64) store.Damage {
	counts := fmt.Sprintf("%d commits were acknowledged, and only the first %d can be read", required, reached)
	if log == "" {
		return store.Damage{Problem: "a log or the manifest is cut, damaged or missing: " + counts}
	}
	return store.Damage{File: log, Problem: "it is cut or damaged, or the next log is: " + counts}
}

func (s *survey) readRecords(name string, records *recordFile, visit func(record []byte) error) error {
	f, err := s.files.Open(s.files.PathJoin(s.dir, name))
	if err != nil {
		return err
	}
	defer f.Close()
	return records.read(f, visit)
}

// stampEnd is the offset in a log record at which the commit's stamp ends. The 3 bytes are the write's kind
// and the lengths of its key and its value.
const stampEnd = batchrepr.HeaderLen + 3 + len(stampKey) + progressSize

// stampOf returns the commit numbers that a log record begins with. Records that release 0.1.0 wrote have no
// such stamp.
func stampOf(record []byte) (_ progress, stamped bool) {
	writes := batchrepr.Read(record)
	// The error is ignored: only the start of the record was kept, so a first write that is longer than a commit
	// number is cut off and fails to parse.
	_, key, value, ok, _ := writes.Next()
	if !ok || string(key) != stampKey {
		return progress{}, false
	}
	return decodeProgress(value), true
}

func readStamp(db pebble.Reader) (at progress, err error) {
	_, err = lookup(db, stampKey, func(v []byte) { at = decodeProgress(v) })
	return at, err
}

const (
	logSuffix   = ".log"
	tableSuffix = ".sst"
)

// numbered returns the names of the database's files that are a number followed by suffix, oldest first.
func (s *survey) numbered(suffix string) []string {
	names := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		return !strings.HasSuffix(name, suffix) || numberOf(name) == 0
	})
	slices.SortFunc(names, func(a, b string) int { return numberOf(a) - numberOf(b) })
	return names
}

// numberOf returns the number in a name such as 000012.log, or 0.
func numberOf(name string) int {
	digits, _, _ := strings.Cut(name, ".")
	n, _ := strconv.Atoi(digits)
	return n
}

// inspect opens a database read-only, even while another process has it open.
func inspect(files vfs.FS, dir string) (*pebble.DB, error) {
	opts := pebbleOptions(newGuardFS(unlocked{files}, hclog.NewNullLogger()))
	opts.ReadOnly, opts.DisableConsistencyCheck = true, true
	return pebble.Open(dir, opts)
}

// unlocked is a file system on which pebble's attempt to lock the database succeeds without taking the lock.
type unlocked struct{ vfs.FS }

func (unlocked) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// tablesOnly is a file system that hides the logs and the OPTIONS files from pebble, so that pebble shows
// only what the tables hold.
type tablesOnly struct{ vfs.FS }

func (t tablesOnly) List(dir string) ([]string, error) {
	names, err := t.FS.List(dir)
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.HasSuffix(name, logSuffix) || strings.HasPrefix(name, "OPTIONS-")
	}), err
}
