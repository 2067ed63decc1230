package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/frockhost/frockhost/internal/store"
)

// Check reads all of the store's files and returns the damage in them. Check is safe while other processes
// use the store, and sends them no request. It changes no data, but it leaves a note beside each damaged
// table, so that every process learns of the damage.
func (db *DB) Check(ctx context.Context) ([]store.Damage, error) {
	s, err := db.check(ctx)
	if err != nil {
		return nil, err
	}
	return s.damage, nil
}

func (db *DB) check(ctx context.Context) (*survey, error) {
	s, err := db.surveyLive(ctx, (*survey).tryOpening)
	if err != nil {
		return nil, err
	}
	for _, t := range s.tables {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := t.verify(ctx, s.files, s.dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			continue // A table that has vanished since the survey was read and replaced by a compaction.
		}
		if err := s.checkTable(t, err); err != nil {
			return nil, explain("check", s.dir, err)
		}
		noteDamage(s.files, s.files.PathJoin(s.dir, t.name))
	}
	return s, nil
}

// tryOpening opens the database read-only, to find damage that loses no commit but still keeps pebble from
// opening, such as a damaged OPTIONS file.
func (s *survey) tryOpening(context.Context) error {
	if len(s.damage) > 0 || !s.marked && len(s.numbered(logSuffix)) == 0 {
		return nil
	}
	db, err := inspect(s.files, s.dir)
	switch {
	case err == nil:
		return db.Close()
	case !isDamage(err):
		return explain("check", s.dir, err)
	}
	s.report(damageOf(err))
	return nil
}

// surveyLive takes a survey, and runs further on it, while another process may be changing the files. A file
// that is being rewritten, or has just been replaced, looks like damage. So damage is believed only when two
// surveys in a row find the same files and the same damage.
func (db *DB) surveyLive(ctx context.Context, further func(*survey, context.Context) error) (*survey, error) {
	var previous *survey
	for ctx.Err() == nil {
		s, err := takeSurvey(db.opts.FS, db.dataDir())
		if err != nil {
			return nil, err
		}
		if err := further(s, ctx); err != nil {
			return nil, err
		}
		if len(s.damage) == 0 {
			return s, nil
		}
		names, err := listSorted(s.files, s.dir)
		if err != nil {
			return nil, explain("check", s.dir, err)
		}
		if previous != nil && slices.Equal(previous.names, names) && slices.EqualFunc(previous.damage, s.damage, sameFile) {
			return s, nil
		}
		previous = s
	}
	return nil, fmt.Errorf("check store %q: %w", db.dataDir(), ctx.Err())
}

// sameFile reports whether two Damages name the same file. Their texts are not compared, because those hold counts
// of commits, which grow while another process writes.
func sameFile(a, b store.Damage) bool { return a.File == b.File }
