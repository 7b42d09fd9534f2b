package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// Truncate removes every txn and snapshot above z from the history, and keeps
// them in files named zooid-kept-*. A crash leaves a history that ends between
// z and the old end. After an error other than ErrCannotTruncate or ErrNoSpace,
// the store needs a Load.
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
		// Below the zxid st.base, the logs may hold txns that a leader later
		// discarded. Those logs are known to be the right history only if they hold
		// the txn z itself.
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
	// Remove the snapshots first. A snapshot that survived a crash here would
	// bring the truncated txns back.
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

// findCut returns the last zxid of the history at or below z, and the position
// at which its record ends.
func (h *historyReader) findCut(z txn.Zxid) (txn.Zxid, position, error) {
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

// cutLogs truncates the logs at the position `end`. Later logs are renamed to
// zooid-kept files with the given set number, or are deleted if set is 0. The
// same happens to a log that would be left without records: readers choose a
// log by the zxid in its name, so an empty log could hide txns that are in an
// earlier one.
//
// cutLogs also writes the tail of the remaining log again, and fsyncs it. The
// parameter `rewrite` is the length of that tail in bytes. This repairs an
// earlier failed fsync, whose bytes still read back correctly from the page
// cache although no later fsync would store them.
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
