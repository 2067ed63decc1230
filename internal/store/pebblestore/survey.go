package pebblestore

import (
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
)

// A survey finds out whether a database's files hold every commit that the mark
// says they must. It changes nothing and takes no lock. It comes before each
// opening, because pebble deletes the logs that it has replayed, however little
// of them it could read, and the tables that its manifest does not list.
//
// The tables that the manifest lists hold the commits up to their stamp. The
// logs must go on from there, with no gap, as far as the mark. A cut or damaged
// manifest lists the tables of an earlier day, and so leaves a gap too.
type survey struct {
	files vfs.FS
	dir   string
	names []string // of the files in dir, sorted

	format int // 0 if no file gives it
	marked bool
	tables []table // those that the manifest lists

	damage []Damage
	// incomplete says that commits may be missing, which could have written any key.
	incomplete bool
}

// takeSurvey fails only if it cannot look. What it finds is in the survey.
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
		s.lose(Damage{Problem: "its repair has not finished"})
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

// look reads the mark first. A process that is writing only adds to the logs
// after that, so they are never seen to be behind it.
func (s *survey) look() error {
	m, err := readMark(s.files, s.dir)
	s.marked = err == nil
	if !errors.Is(err, fs.ErrNotExist) || s.format >= firstMarkedFormat {
		if err := s.blame(markName, err); err != nil {
			return err
		}
	}
	if !s.marked && len(s.numbered(logSuffix)) == 0 && len(s.numbered(tableSuffix)) == 0 {
		return nil // a new database, or one whose creation was cut off
	}
	inTables, known, err := s.readTables()
	if err != nil || !known {
		return err
	}
	return s.readLogs(inTables, m.owed())
}

// blame records that the commits cannot be vouched for, if err is the fault of
// the file. It returns any other error.
func (s *survey) blame(file string, err error) error {
	if err == nil || !blamesFiles(err) {
		return err
	}
	d := damageOf(err)
	if errors.Is(err, fs.ErrNotExist) {
		d.Problem = missingFile
	}
	if d.File == "" {
		d.File = file
	}
	s.lose(d)
	return nil
}

const missingFile = "it is missing"

func (s *survey) lose(d Damage) {
	s.incomplete = true
	s.report(d)
}

// report keeps the first damage that is found in each file.
func (s *survey) report(d Damage) {
	if !slices.ContainsFunc(s.damage, func(known Damage) bool { return known.File == d.File }) {
		s.damage = append(s.damage, d)
	}
}

// readTables lists the tables, and returns how many commits they hold if that
// can be known.
func (s *survey) readTables() (commits uint64, known bool, _ error) {
	manifest, err := s.readManifest()
	if err != nil {
		return 0, false, s.blame(manifest, err)
	}
	db, err := inspect(tablesOnly{s.files}, s.dir)
	if err != nil {
		return 0, false, s.blame(manifest, err)
	}
	defer db.Close()
	levels, err := db.SSTables()
	if err != nil { // pebble lists all or none
		s.lose(Damage{manifest, "it is cut or damaged, or a table that it lists is missing"})
		return 0, false, nil //nolint:nilerr // That is a finding.
	}
	for _, info := range slices.Concat(levels...) {
		t := listedTable(info)
		s.tables = append(s.tables, t)
		if err := s.checkTable(t, t.checkSize(s.files, s.dir)); err != nil {
			return 0, false, err
		}
	}
	at, err := readStamp(db)
	return at.last, err == nil, s.blame("", err)
}

// checkTable reports t as damaged if err is its fault, and returns any other error.
func (s *survey) checkTable(t table, err error) error {
	switch {
	case err == nil || !blamesFiles(err):
		return err
	case errors.Is(err, fs.ErrNotExist):
		s.report(Damage{t.name, missingFile})
	case errors.Is(err, errTableSize):
		s.report(Damage{t.name, err.Error()})
	default:
		s.report(Damage{t.name, unreadablePart})
	}
	return nil
}

// readManifest returns the manifest's name. Release 0.1.0 kept no mark, so in a
// store of its making only the manifest itself can show that it is damaged.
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

// readLogs follows the commits from the last that the tables hold, as far as
// pebble would, and compares that with what is owed.
func (s *survey) readLogs(reached, owed uint64) error {
	culprit := ""
	for _, name := range s.numbered(logSuffix) {
		log := recordFile{log: uint32(numberOf(name)), keep: stampEnd}
		err := s.readRecords(name, &log, func(record []byte) error {
			at, stamped := stampOf(record)
			owed = max(owed, at.synced)
			switch {
			case !stamped && log.broken && !s.marked:
				s.lose(Damage{name, unreadablePart}) // with no mark, only this tells damage from the end
			case at.last == reached+1 && !log.broken:
				reached, culprit = at.last, name
			case at.last > reached && log.broken:
				culprit = name
			}
			return nil
		})
		if err := s.blame(name, err); err != nil {
			return err
		}
	}
	if reached < owed {
		s.lose(gap(culprit, reached, owed))
	}
	return nil
}

func gap(log string, reached, owed uint64) Damage {
	counts := fmt.Sprintf("%d commits were acknowledged, and only the first %d can be read", owed, reached)
	if log == "" {
		return Damage{Problem: "a log or the manifest is cut, damaged or missing: " + counts}
	}
	return Damage{log, "it is cut or damaged, or the next log is: " + counts}
}

func (s *survey) readRecords(name string, records *recordFile, visit func(record []byte) error) error {
	f, err := s.files.Open(s.files.PathJoin(s.dir, name))
	if err != nil {
		return err
	}
	defer f.Close()
	return records.read(f, visit)
}

// stampEnd is where a commit's stamp ends: after a kind, and a key and a value with their lengths.
const stampEnd = batchrepr.HeaderLen + 3 + len(stampKey) + progressSize

// stampOf returns the stamp of a log's record. Those of release 0.1.0 have none.
func stampOf(record []byte) (_ progress, stamped bool) {
	writes := batchrepr.Read(record)
	_, key, value, ok, _ := writes.Next() // any other first write may be cut off at stampEnd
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

// numbered returns the names that are a number and then suffix, the oldest first.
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

// inspect opens a database to read it, whoever else has it open.
func inspect(files vfs.FS, dir string) (*pebble.DB, error) {
	opts := pebbleOptions(newFuse(unlocked{files}, hclog.NewNullLogger()))
	opts.ReadOnly, opts.DisableConsistencyCheck = true, true
	return pebble.Open(dir, opts)
}

// unlocked grants pebble its lock without taking it.
type unlocked struct{ vfs.FS }

func (unlocked) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// tablesOnly hides the logs from pebble, and the record of its options, on which
// no table depends.
type tablesOnly struct{ vfs.FS }

func (t tablesOnly) List(dir string) ([]string, error) {
	names, err := t.FS.List(dir)
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.HasSuffix(name, logSuffix) || strings.HasPrefix(name, "OPTIONS-")
	}), err
}
