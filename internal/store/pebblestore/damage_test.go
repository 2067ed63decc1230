package pebblestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/go-hclog"

	"github.com/frockhost/frockhost/internal/store"
)

// An image is the content of a database's files at one moment, by file name.
type image map[string][]byte

func imageOf(t *testing.T, files vfs.FS, dir string) image {
	t.Helper()
	names, err := files.List(dir)
	must(t, err)
	m := image{}
	for _, name := range names {
		f, err := files.Open(files.PathJoin(dir, name))
		if errors.Is(err, os.ErrNotExist) {
			continue // Pebble removes obsolete files in the background.
		}
		must(t, err)
		m[name], err = io.ReadAll(f)
		must(t, errors.Join(err, f.Close()))
	}
	return m
}

// named returns the image's file names that match pattern, oldest first.
func (m image) named(pattern string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(name string) bool {
		matches, _ := path.Match(pattern, name)
		return !matches
	})
}

func (m image) newest(pattern string) string { return slices.Max(m.named(pattern)) }

// with returns a copy of the image in which the named file has this content. Nil content removes the file.
func (m image) with(name string, content []byte) image {
	other := maps.Clone(m)
	other[name] = content
	if content == nil {
		delete(other, name)
	}
	return other
}

func (m image) flipped(name string, offset, bit int) image {
	content := slices.Clone(m[name])
	content[offset] ^= 1 << (bit % 8)
	return m.with(name, content)
}

// rebooted returns the image as it looks after a reboot: its high-water mark names another boot.
func (m image) rebooted() image {
	return m.with(markName, mark{decodeProgress(m[markName]), bootID{1}}.encode())
}

// A fixture is a state folder into which a test restores one image of a database after another.
type fixture struct {
	*testing.T
	dir   string
	files vfs.FS
	want  map[string]string // want holds every write that the store has acknowledged.
}

func newFixture(t *testing.T) *fixture {
	return &fixture{T: t, dir: t.TempDir(), files: vfs.NewMem(), want: map[string]string{}}
}

func (s *fixture) open() *DB { return open(s.T, s.dir, Options{FS: s.files}) }

func (s *fixture) dataDir() string { return s.files.PathJoin(s.dir, "store", "db") }

func (s *fixture) image() image { return imageOf(s.T, s.files, s.dataDir()) }

func (s *fixture) restore(m image) {
	s.files = vfs.NewMem()
	must(s, s.files.MkdirAll(s.dataDir(), 0o700))
	for name, content := range m {
		f, err := s.files.Create(s.files.PathJoin(s.dataDir(), name), vfs.WriteCategoryUnspecified)
		must(s, err)
		_, err = f.Write(slices.Clone(content))
		must(s, errors.Join(err, f.Close()))
	}
}

// set writes a random value of the given size, which pebble cannot compress, and records it in s.want.
func (s *fixture) set(db *DB, key string, size int, sync bool) {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(len(s.want)), byte(size)}).Read(value)
	must(s, db.Apply(s.Context(), store.Batch{Writes: []store.Write{store.Set(key, value)}, Sync: sync}))
	s.want[key] = string(value)
}

// read opens the store, returns all of its entries, and closes it again.
func (s *fixture) read() (map[string]string, error) {
	db := s.open()
	got := map[string]string{}
	for e, err := range store.All(s.Context(), db, store.Range{}) {
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		got[e.Key] = string(e.Value)
	}
	return got, db.Close()
}

type noMending struct{}

func (noMending) Mend(context.Context, store.Store, store.Loss) error { return nil }

// wholeOrRepaired restores the image m, and requires that no acknowledged write is lost silently. Either the
// store holds every write, or it reports damage and a repair's Loss then covers every key that has changed.
// wholeOrRepaired returns the repair and the number of changed keys.
func (s *fixture) wholeOrRepaired(what string, m image) (done Repaired, wrong int) {
	s.Helper()
	s.restore(m)
	damage, err := s.open().Check(s.Context())
	must(s, err)
	got, err := s.read()
	switch {
	case err == nil && !maps.Equal(got, s.want):
		s.Fatalf("%s: the store opens with %d of %d keys, or with wrong values", what, len(got), len(s.want))
	case err == nil && len(damage) == 0:
		return Repaired{}, 0
	case err != nil && (!errors.Is(err, store.ErrDamaged) || len(damage) == 0):
		s.Fatalf("%s: the error is %v, and Check finds %v", what, err, damage)
	case err != nil && (!strings.HasSuffix(err.Error(), "run: frockhost state repair") || strings.Contains(err.Error(), "carrier")):
		s.Fatalf("%s: %v", what, err)
	}

	done, err = Repair(s.Context(), s.dir, Options{FS: s.files}, noMending{})
	must(s, err)
	kept := imageOf(s.T, s.files, done.Copy)
	for name, content := range m {
		if !bytes.Equal(kept[name], content) {
			s.Fatalf("%s: the copy does not have %s as it was", what, name)
		}
	}
	got, err = s.read()
	must(s, err)
	all := maps.Clone(got)
	maps.Copy(all, s.want)
	for key := range all {
		if got[key] == s.want[key] {
			continue
		}
		wrong++
		if !done.Loss.Touches(key) {
			s.Fatalf("%s: %s is not as it was, and the loss is %q", what, key, done.Loss.Ranges)
		}
	}
	return done, wrong
}

const offsets = 200

// spread yields 200 evenly spaced offsets into a file of the given size, each with its index.
func spread(size int) func(func(i, offset int) bool) {
	return func(yield func(i, offset int) bool) {
		for i := 0; i < offsets && yield(i, i*size/offsets); i++ {
		}
	}
}

// A logged describes one commit, and the store's files just after it.
type logged struct {
	key    string
	end    int // end is the size of the write-ahead log after the commit.
	synced bool
	mark   []byte
}

// fillLog writes one table and a log of several blocks. It returns the files as a kill would leave them, and
// as Close leaves them.
func (s *fixture) fillLog() (killed, closed image, commits []logged) {
	db := s.open()
	s.set(db, "in a table", 100, true)
	must(s, db.Close())
	db = s.open()
	for i := range 120 {
		c := logged{key: fmt.Sprintf("key/%03d", i), synced: i%4 == 0}
		s.set(db, c.key, []int{20, 300, 2000}[i%3]+i/119*9000, c.synced)
		killed = s.image()
		c.end, c.mark = len(killed[killed.newest("*.log")]), killed[markName]
		commits = append(commits, c)
	}
	must(s, db.Close())
	return killed, s.image(), commits
}

func TestChangedBitInTheLogIsNoticed(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	killed, closed, _ := s.fillLog()
	if thisBoot() == (bootID{}) {
		killed = closed // A system with no boot id can only require the commits that were synced.
	}
	log, lost := killed.newest("*.log"), 0
	for i, offset := range spread(len(killed[log])) {
		m := []image{killed, closed.rebooted()}[i%2]
		done, wrong := s.wholeOrRepaired(fmt.Sprint("a bit at ", offset), m.flipped(log, offset, i))
		if wrong == 0 || done.Damage[0].File != log {
			t.Errorf("a bit at %d: %d keys are lost, and the damage is %v", offset, wrong, done.Damage)
		}
		lost += wrong
	}
	// A flipped bit usually loses one record. Only a bit in a record's length also hides the later records of
	// the same block, so the average loss stays near one key.
	if lost > offsets*5/4 {
		t.Errorf("the repairs lost %d keys for %d bits", lost, offsets)
	}
}

func TestCutOfTheLogIsNoticed(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	killed, closed, commits := s.fillLog()
	if thisBoot() == (bootID{}) {
		killed = closed
	}
	log := killed.newest("*.log")
	cut := func(m image, offset int) {
		_, wrong := s.wholeOrRepaired(fmt.Sprint("a cut at ", offset), m.with(log, m[log][:offset]))
		if beyond := len(commits) - slices.IndexFunc(commits, func(c logged) bool { return c.end > offset }); wrong != beyond {
			t.Errorf("a cut at %d: %d keys are lost, want %d", offset, wrong, beyond)
		}
	}
	for i, offset := range spread(len(killed[log])) {
		cut([]image{killed, closed.rebooted()}[i%2], offset)
	}
	for _, c := range commits[110:119] { // A log that is cut between two records looks just like a complete one.
		cut(killed, c.end)
	}
}

// The test simulates a loss of power with the log written as far as each offset. All that was synced
// survives, and the rest is cut off, zeroed, or missing a middle sector. The high-water mark on the disk may
// be any earlier version.
func TestLossOfPowerStillOpens(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	killed, _, commits := s.fillLog()
	log := killed.newest("*.log")
	random := rand.New(rand.NewPCG(1, 2))
	for i, offset := range spread(len(killed[log])) {
		torn := slices.IndexFunc(commits, func(c logged) bool { return c.end > offset })
		// Nothing is written while a commit waits for its fsync. So when the power failed, the log cannot have
		// reached past the first synced commit at or after the one that is cut.
		inFlight := len(commits) - 1
		if n := slices.IndexFunc(commits[torn:], func(c logged) bool { return c.synced }); n >= 0 {
			inFlight = torn + n
		}
		content := slices.Clone(killed[log][:commits[inFlight].end])
		switch i % 3 {
		case 0:
			content = content[:offset]
		case 1:
			clear(content[offset:])
		case 2:
			clear(content[offset:min(offset+512, len(content))])
		}
		marks := [][]byte{mark{}.encode()}
		for _, c := range commits[:inFlight] {
			marks = append(marks, c.mark)
		}
		for _, onDisk := range [][]byte{marks[len(marks)-1], marks[random.IntN(len(marks))]} {
			s.restore(killed.with(log, content).with(markName, onDisk).rebooted())
			// The store is opened twice, to show that the first opening leaves nothing that looks like
			// damage.
			for range 2 {
				got, err := s.read()
				if err != nil || len(got) != 1+torn {
					t.Fatalf("torn at %d: %d keys, want %d; %v", offset, len(got), 1+torn, err)
				}
			}
		}
	}
}

// Pebble's crashable file system picks at random which unsynced data survives, after each of many commits
// that span log switches, flushes and compactions.
func TestLossOfPowerAtAnyMomentStillOpens(t *testing.T) {
	t.Parallel()
	s, files := newFixture(t), vfs.NewCrashableMem()
	random := rand.New(rand.NewPCG(3, 4))
	db := open(t, s.dir, Options{FS: files})
	var durable []string
	for i := range 60 {
		key := fmt.Sprintf("key/%03d", i)
		s.set(db, key, []int{50, 5000, 90_000}[random.IntN(3)], i%5 == 0)
		if i%5 == 0 {
			durable = slices.Collect(maps.Keys(s.want))
		}
		if i%13 == 12 {
			must(t, db.Close())
			db = open(t, s.dir, Options{FS: files})
		}
		crashed := files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random})
		after := newFixture(t)
		after.restore(imageOf(t, crashed, s.dataDir()).rebooted())
		got, err := after.read()
		must(t, err)
		for _, key := range durable {
			if got[key] != s.want[key] {
				t.Fatalf("after commit %d: %s was synced, and is lost", i, key)
			}
		}
	}
}

// The test shows why the high-water mark exists: pebble by itself silently drops all commits after a damaged
// log record.
func TestPebbleAloneTakesDamageForTheEnd(t *testing.T) {
	s := newFixture(t)
	_, closed, _ := s.fillLog()
	s.restore(closed.flipped(closed.newest("*.log"), 1000, 0))
	db, err := pebble.Open(s.dataDir(), pebbleOptions(newGuardFS(s.files, hclog.NewNullLogger())))
	must(t, err)
	defer db.Close()
	if found, err := lookup(db, userSpace+"key/100", func([]byte) {}); found || err != nil {
		t.Errorf("a key past the damage: found %v, %v", found, err)
	}
}

func TestLaterRecordsSpeakForAMarkThatIsBehind(t *testing.T) {
	s := newFixture(t)
	killed, _, commits := s.fillLog()
	m := killed.with(markName, commits[0].mark).rebooted().flipped(killed.newest("*.log"), commits[50].end-1, 0)
	if _, wrong := s.wholeOrRepaired("damage and then a loss of power", m); wrong != 1 {
		t.Errorf("%d keys are lost, want 1", wrong)
	}
}

func TestSyncedCommitCostsOneFsync(t *testing.T) {
	var syncs atomic.Int32
	db, _ := pair(t, t.TempDir(), Options{FS: faulty(vfs.NewMem(), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			syncs.Add(1)
		}
		return nil
	})})
	syncs.Store(0)
	for i := range 20 {
		must(t, db.Apply(t.Context(), store.Batch{Writes: []store.Write{store.Set("k", nil)}, Sync: i%2 == 0}))
	}
	if n := syncs.Load(); n != 10 {
		t.Errorf("%d fsyncs for 10 synced commits", n)
	}
}

func TestDamagedMarkIsNotSilent(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	_, closed, _ := s.fillLog()
	faults := []image{closed.with(markName, nil), closed.with(markName, []byte{}), closed.with(markName, make([]byte, markSize))}
	for offset := range markSize {
		faults = append(faults, closed.flipped(markName, offset, offset))
	}
	for i, m := range faults {
		done, wrong := s.wholeOrRepaired(fmt.Sprint("fault ", i), m)
		if wrong != 0 || !done.Loss.Anywhere || done.Damage[0].File != markName {
			t.Errorf("fault %d: %d keys are lost, and the repair is %+v", i, wrong, done)
		}
	}
}

// fillTables writes a log and several tables that overwrite and delete each other's keys, and returns the
// files.
func (s *fixture) fillTables() image {
	for round := range 3 {
		db := s.open()
		for i := round; i < 150; i += round + 1 {
			s.set(db, fmt.Sprintf("key/%03d", i), 400+round, false)
		}
		prefix, key := fmt.Sprintf("key/0%d", 2+round), fmt.Sprintf("key/10%d", round)
		must(s, db.Apply(s.Context(), store.Batch{Writes: []store.Write{store.DeletePrefix(prefix), store.Delete(key)}}))
		maps.DeleteFunc(s.want, func(k, _ string) bool { return k == key || strings.HasPrefix(k, prefix) })
		must(s, db.Close())
	}
	return s.image()
}

func TestMissingOrCutFileIsNoticed(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	m := s.fillTables()
	for name, content := range m {
		_, missing := s.wholeOrRepaired(name+" is missing", m.with(name, nil))
		_, cut := s.wholeOrRepaired(name+" is cut", m.with(name, content[:len(content)/2]))
		if holdsData := strings.HasSuffix(name, logSuffix) || strings.HasSuffix(name, tableSuffix); !holdsData && missing+cut > 0 {
			t.Errorf("without %s %d keys are lost, and with half of it %d", name, missing, cut)
		}
	}
}

// Two logs are in use while a flush is pending. Pebble replays the second even if the first is cut or
// missing, which would leave a hole in the history.
func TestHoleBeforeTheNewestLogIsNoticed(t *testing.T) {
	s := newFixture(t)
	flush := make(chan struct{})
	db := open(t, s.dir, Options{FS: faulty(s.files, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, tableSuffix) {
			<-flush
		}
		return nil
	})})
	for i := 0; len(s.want) == 0 || len(s.image().named("*.log")) < 2; i++ {
		s.set(db, fmt.Sprint("key/", i), 50_000, true)
	}
	m := s.image()
	close(flush)
	must(t, db.Close())
	older := m.named("*.log")[0]
	for what, content := range map[string][]byte{"missing": nil, "empty": {}, "cut": m[older][:3*blockSize]} {
		if _, wrong := s.wholeOrRepaired("the older log is "+what, m.with(older, content)); wrong == 0 || wrong == len(s.want) {
			t.Errorf("the older log is %s: %d of %d keys are lost", what, wrong, len(s.want))
		}
	}
}

func TestDamagedManifestLosesNoKey(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	m := s.fillTables()
	manifest, repairs := m.newest("MANIFEST-*"), 0
	for offset := 0; offset < len(m[manifest]); offset += 5 {
		for what, fault := range map[string]image{"a bit": m.flipped(manifest, offset, offset), "a cut": m.with(manifest, m[manifest][:offset])} {
			done, wrong := s.wholeOrRepaired(fmt.Sprint(what, " at ", offset), fault)
			if wrong != 0 {
				t.Errorf("%s at %d: %d keys are lost", what, offset, wrong)
			}
			repairs += len(done.Damage)
		}
	}
	if repairs == 0 {
		t.Error("no fault needed a repair")
	}
}

func TestDamagedTableLosesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	m := s.fillTables()
	for _, name := range m.named("*.sst") {
		size := len(m[name])
		// The offsets fall in the table's data blocks. They skip the first block, which holds the commit
		// number: damage there would make every key suspect.
		for offset := 6000; offset < size-3000; offset += 2500 {
			done, wrong := s.wholeOrRepaired(fmt.Sprint(name, " at ", offset), m.flipped(name, offset, offset))
			if done.Loss.Anywhere || len(done.Loss.Ranges) != 1 || done.Loss.Touches("key/000") || wrong > 12 {
				t.Errorf("%s at %d: %d keys are lost, and the loss is %+v", name, offset, wrong, done.Loss)
			}
		}
		done, _ := s.wholeOrRepaired(name+" in two blocks", m.flipped(name, 6000, 0).flipped(name, size-6000, 0))
		if len(done.Loss.Ranges) != 2 {
			t.Errorf("%s in two blocks: the loss is %+v", name, done.Loss)
		}
		s.wholeOrRepaired(name+" in its first block", m.flipped(name, 10, 0))
		for offset := size - 1500; offset < size; offset += 37 {
			s.wholeOrRepaired(fmt.Sprint(name, " at ", offset), m.flipped(name, offset, offset))
		}
	}
}

// No checksum covers a table's footer, which ends with its format and a magic number.
func TestDamagedFooterIsNoticed(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	m := s.fillTables()
	name := m.newest("*.sst")
	for _, fromEnd := range []int{53, 52, 49, 48, 47, 44, 12, 11, 1} {
		for bit := range 8 {
			s.wholeOrRepaired(fmt.Sprint("bit ", bit, " of byte -", fromEnd), m.flipped(name, len(m[name])-fromEnd, bit))
		}
	}
}

func TestDamagedTableStopsWritesUntilItIsWholeAgain(t *testing.T) {
	s := newFixture(t)
	m := s.fillTables()
	name := m.named("*.sst")[0]
	s.restore(m.flipped(name, len(m[name])/2, 0))
	if _, err := s.read(); !errors.Is(err, store.ErrDamaged) {
		t.Fatalf("reading the damaged block: %v", err)
	}

	db := s.open() // This DB has not read the damaged block, and knows of the damage only from the note.
	wantError(t, db.Apply(t.Context(), put("new", "v")), name, "state repair")
	if value, err := db.Get(t.Context(), "key/000"); err != nil || string(value) != s.want["key/000"] {
		t.Errorf("a key in another block: %v", err)
	}
	must(t, db.Close())

	s.restore(s.image().with(name, m[name]))
	must(t, s.open().Apply(t.Context(), put("new", "v")))
	if notes := s.image().named("*" + noteSuffix); len(notes) > 0 {
		t.Errorf("%q are left", notes)
	}
}

// fillAsFirstRelease writes a database as release 0.1.0 did, with no commit numbers and no high-water mark.
func (s *fixture) fillAsFirstRelease() image {
	for round := range 2 {
		db, err := pebble.Open(s.dataDir(), pebbleOptions(newGuardFS(s.files, hclog.NewNullLogger())))
		must(s, err)
		for i := range 20 {
			key := fmt.Sprint("key/", round, "/", i)
			s.want[key] = strings.Repeat(key, 20)
			must(s, db.Set([]byte(userSpace+key), []byte(s.want[key]), pebble.Sync))
		}
		must(s, db.Close())
	}
	return s.image().with(formatPrefix+"1", []byte{})
}

func TestStoreOfTheFirstReleaseIsJudgedWithoutAMark(t *testing.T) {
	s := newFixture(t)
	m := s.fillAsFirstRelease()
	log, manifest := m.newest("*.log"), m.newest("MANIFEST-*")
	if done, _ := s.wholeOrRepaired("no fault", m); done.Copy != "" {
		t.Errorf("it was repaired: %v", done.Damage)
	}
	if names := s.image().named("frockhost-*"); !slices.Equal(names, []string{formatPrefix + "2", markName}) {
		t.Errorf("it now has %q", names)
	}
	if _, wrong := s.wholeOrRepaired("a bit in the log", m.flipped(log, 100, 0)); wrong != 1 {
		t.Errorf("%d keys are lost, want 1", wrong)
	}
	if done, wrong := s.wholeOrRepaired("a bit in the manifest", m.flipped(manifest, len(m[manifest])-3, 0)); wrong != 0 || done.Copy == "" {
		t.Errorf("%d keys are lost, and the damage is %v", wrong, done.Damage)
	}
	s.restore(m.with(log, m[log][:len(m[log])-30]))
	if got, err := s.read(); err != nil || len(got) != len(s.want)-1 {
		t.Errorf("with a torn end: %d keys, %v", len(got), err)
	}
}

func TestCheckFindsNothingInAStoreThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writer, checker := pair(t, dir, Options{})
	written := make(chan error, 1)
	go func() {
		var err error
		// These writes are enough to cause compactions and the reuse of log files.
		for i := 0; i < 400 && err == nil; i++ {
			err = writer.Apply(t.Context(), put(fmt.Sprint(i%50), strings.Repeat(fmt.Sprint(i), 40_000)))
		}
		written <- err
	}()
	for len(written) == 0 {
		if damage, err := checker.Check(t.Context()); err != nil || len(damage) > 0 {
			t.Errorf("Check = %v, %v", damage, err)
		}
	}
	must(t, <-written)
}

// For any input, the records that recordFile finds before the first break must be those that pebble's reader
// finds.
func FuzzRecordFile(f *testing.F) {
	var seed bytes.Buffer
	w := record.NewWriter(&seed)
	for _, size := range []int{0, 10, 300} {
		_, err := w.WriteRecord(bytes.Repeat([]byte{7}, size))
		must(f, err)
	}
	must(f, w.Close())
	f.Add(seed.Bytes())
	f.Add(seed.Bytes()[:40])
	f.Fuzz(func(t *testing.T, content []byte) {
		theirs, ours := record.NewReader(bytes.NewReader(content), 0), recordFile{keep: math.MaxInt}
		must(t, ours.read(bytes.NewReader(content), func(got []byte) error {
			if ours.broken {
				return nil
			}
			r, err := theirs.Next()
			must(t, err)
			want, err := io.ReadAll(r)
			if !bytes.Equal(got, want) {
				t.Errorf("read %q, want %q", got, want)
			}
			return err
		}))
		log := recordFile{log: 1, keep: stampEnd}
		must(t, log.read(bytes.NewReader(content), func([]byte) error { return nil }))
		stampOf(content[:min(len(content), stampEnd)])
	})
}
