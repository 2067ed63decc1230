package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// Check reads all of the store's files and returns the damage in them. It is safe
// while any process uses the store, and asks that process nothing. It changes no
// data, but a damaged table that it finds is known to every process from then on.
func (db *DB) Check(ctx context.Context) ([]Damage, error) {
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
			continue // the survey saw it, so a compaction has since read and replaced it
		}
		if err := s.checkTable(t, err); err != nil {
			return nil, explain("check", s.dir, err)
		}
		noteDamage(s.files, s.files.PathJoin(s.dir, t.name))
	}
	return s, nil
}

// tryOpening finds what keeps pebble from opening files that have lost nothing,
// such as damage to the record of its options.
func (s *survey) tryOpening(context.Context) error {
	if len(s.damage) > 0 || !s.marked && len(s.numbered(logSuffix)) == 0 {
		return nil
	}
	db, err := inspect(s.files, s.dir)
	switch {
	case err == nil:
		return db.Close()
	case !blamesFiles(err):
		return explain("check", s.dir, err)
	}
	s.report(damageOf(err))
	return nil
}

// surveyLive takes a survey, and then the further step, of files that another
// process may be changing. A file that is being rewritten, or that has just been
// replaced, looks like damage. So damage is believed only when two surveys in a
// row find the same files and the same damage.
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

// sameFile leaves out the problem, whose counts grow while a process writes.
func sameFile(a, b Damage) bool { return a.File == b.File }
