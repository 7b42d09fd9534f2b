package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// Truncate moves every txn and snapshot above z to a set of kept files. A crash
// leaves a history that ends between z and the old end. After an error other than
// ErrCannotTruncate or ErrNoSpace, the store needs a Load.
func (s *Store) Truncate(z txn.Zxid) error {
	st, err := s.current()
	if err != nil {
		return err
	}
	snaps, logs, err := s.dir.snapshotsAndLogs()
	if err != nil {
		return err
	}
	doomed := snaps[countUpTo(snaps, z):]
	if z >= st.last && len(doomed) == 0 {
		return nil
	}
	from, ok := s.snapshotFor(snaps, z)
	if !ok {
		return fmt.Errorf("truncate to %v: %w", z, ErrCannotTruncate)
	}
	h := s.dir.historyAfter(logs, from.zxid)
	last, end, err := h.findCut(z)
	if err == nil && len(doomed) > 0 {
		err = s.dir.verifySnapshot(from.path)
	}
	switch {
	case asDamage(err) != nil:
		return fmt.Errorf("truncate to %v: %w: %s", z, ErrCannotTruncate, err.Error())
	case err != nil:
		return err
	case from.zxid < st.base && last != z:
		// Below base, only finding z itself shows that this is not a dead branch.
		return fmt.Errorf("truncate to %v: %w: the logs lead to %v", z, ErrCannotTruncate, last)
	}

	if err := s.log.finish(); err != nil {
		return err
	}
	set, err := s.dir.nextKeptSet()
	if err == nil {
		err = s.dir.keepTail(logs, end, set)
	}
	if err != nil {
		return err
	}
	s.suspend()
	// Snapshots go first: one that outlived the logs would bring its txns back.
	if err := s.dir.retireNewestFirst(doomed, set); err != nil {
		return err
	}
	if err := s.dir.cutLogs(logs, end, 0, set); err != nil {
		return err
	}
	if err := s.reportKept(set, "the txns that the leader's history lacks"); err != nil {
		return err
	}
	if from.zxid < st.base {
		st.base, st.jumps = from.zxid, h.jumps
	}
	st.last, st.jumps = last, st.jumps.upTo(last)
	s.resume(st)
	return nil
}

// findCut returns the last point of the history at or below z, and where its
// record ends.
func (h *history) findCut(z txn.Zxid) (txn.Zxid, position, error) {
	defer h.close()
	for {
		last := h.last
		_, err := h.next()
		switch {
		case errors.Is(err, io.EOF), err == nil && h.last == z:
			return h.last, h.end, nil
		case err != nil:
			return 0, position{}, err
		case h.last > z:
			return last, h.endBefore, nil
		}
	}
}

// cutLogs ends the logs at end, and writes the last rewrite bytes again: after a
// failed sync they read back well, yet no later sync would store them.
//
// It leaves no log without records, whose name could hide another log's txns.
// Later logs go to the given set of kept files, unless that is 0.
func (d directory) cutLogs(logs []entry, end position, rewrite int64, set int) error {
	if end.off == 0 {
		return d.retireNewestFirst(logs[end.file:], set)
	}
	if err := d.retireNewestFirst(logs[end.file+1:], set); err != nil {
		return err
	}
	f, err := d.OpenWrite(logs[end.file].path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Truncate(end.off); err != nil {
		return err
	}
	rewrite = min(rewrite, end.off)
	from := end.off - rewrite
	buf := make([]byte, max(1, min(rewrite, readSize)))
	if _, err := io.CopyBuffer(io.NewOffsetWriter(f, from), io.NewSectionReader(f, from, rewrite), buf); err != nil {
		return err
	}
	return f.Sync()
}
