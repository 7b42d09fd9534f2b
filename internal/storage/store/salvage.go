package store

import (
	"errors"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// Salvage loads as much of a damaged history as it can. It feeds the given Sink
// the newest snapshot that loads (or a fresh tree), then the logs up to the
// first damage. It reports each file that it could not use in full, and changes
// no file. The next Install keeps all the old files.
func (s *Store) Salvage(sink Sink) (Loaded, []*DamageError, error) {
	s.keepOld = true
	r := replay{opts: s.opts, dir: s.dir, sink: sink}
	recorded, err := r.readProgressFile()
	if err == nil {
		err = r.loadSnapshot()
	}
	if err != nil {
		return Loaded{}, nil, err
	}
	err = r.applyLogs()
	stop := asDamage(err)
	if err != nil && stop == nil {
		return Loaded{}, nil, err
	}
	var report []*DamageError
	for _, bad := range r.skipped {
		if bad.zxid > r.Last {
			bad.damage.Beyond = bad.zxid
		}
		report = append(report, bad.damage)
	}
	if r.NoSnapshot && r.LogTxns > 0 && len(report) == 0 && !s.opts.TrustEmpty {
		report = append(report, r.missingSnapshot())
	}
	if stop == nil {
		for _, err := range []error{r.checkProgress(recorded), r.checkDigest()} {
			if damage := asDamage(err); damage != nil && len(report) == 0 {
				report = append(report, damage)
			}
		}
		return r.Loaded, report, nil
	}
	lost, err := r.surveyFrom(stop)
	return r.Loaded, append(report, lost...), err
}

// surveyFrom returns a DamageError for the log in which the replay stopped and
// for each later log. If a log has intact txns that were not loaded, the
// error's field Beyond holds the highest of their zxids.
func (r *replay) surveyFrom(stop *DamageError) (lost []*DamageError, err error) {
	for _, e := range r.history.logs {
		damage := stop
		if e.path != stop.File {
			if lost == nil {
				continue
			}
			damage = damagef(e.path, 0, "the log lies beyond the damage")
		}
		highest, err := r.dir.highestIntact(e.path, damage.Offset)
		if err != nil {
			return nil, err
		}
		if highest > r.Last {
			damage.Beyond = highest
		}
		lost = append(lost, damage)
	}
	return lost, nil
}

// highestIntact returns the highest zxid among a log's intact records at or
// after the offset `off`.
func (d directory) highestIntact(path string, off int64) (highest txn.Zxid, err error) {
	_, err = d.eachIntact(path, off, func(payload []byte) error {
		highest = max(highest, txn.ZxidOf(payload))
		return nil
	})
	return highest, err
}

// eachIntact visits the intact records of a log, starting at the offset `off`.
// After a bad record it searches byte by byte for the next good one. It returns
// how many bytes it skipped.
func (d directory) eachIntact(path string, off int64, visit func(payload []byte) error) (skipped int64, err error) {
	f, err := d.openLog(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	end, err := f.dataEnd(off)
	for err == nil && off < end {
		var payload []byte
		if payload, err = f.record(off); err == nil {
			off += recordOverhead + int64(len(payload))
			err = visit(payload)
		} else if errors.Is(err, errNoRecord) {
			off, skipped, err = off+1, skipped+1, nil
		}
	}
	return skipped, err
}
