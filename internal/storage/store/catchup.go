package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// These constants decide between DIFF and SNAP. A follower gets a snapshot if
// the txns that the snapshot would replace exceed diffFactor*size+diffSlack
// bytes, where size is that of the snapshot file. Below that, txns are
// preferred, because they spare the follower from building and writing a whole
// tree.
const (
	diffFactor = 2
	diffSlack  = 64 << 10
)

// A Catchup reads from the files what a follower needs to get up to date: an
// optional snapshot, then txns. It is not safe for concurrent use.
type Catchup struct {
	// Start is the zxid from which the follower continues. Next returns the txns
	// after it.
	Start txn.Zxid
	// Snapshot is the uncompressed body of the snapshot at Start, or nil if the
	// follower already has the history up to Start. If the snapshot is damaged,
	// Read returns an error instead of the last bytes.
	Snapshot io.Reader

	store      *Store
	generation int64
	base, to   txn.Zxid
	jumps      jumps
	snapshot   *snapshotReader
	history    *historyReader
	err        error
}

// Since returns a Catchup that brings a follower from the zxid `from`, at which
// its history ends, to the zxid `to`. The target must be the zxid of a durable
// txn or of a snapshot.
//
// If the logs alone will do, Start is the last zxid of this history at or below
// `from`. Otherwise, or if wantSnapshot is set, Start is the zxid of the newest
// snapshot at or below `to`.
func (s *Store) Since(from, to txn.Zxid, wantSnapshot bool) (*Catchup, error) {
	c := &Catchup{store: s, generation: s.generation.Load()}
	snaps, logs, err := s.dir.snapshotsAndLogs()
	if err != nil {
		return nil, err
	}
	st, err := s.current()
	if err != nil {
		return nil, err
	}
	if to > st.last && to.Counter() != 0 {
		return nil, fmt.Errorf("txn %v is not in the log, which ends at %v", to, st.last)
	}
	c.to, c.base, c.jumps = min(to, st.last), st.base, st.jumps
	snap, haveSnapshot := s.snapshotFor(snaps, to)
	if !wantSnapshot && from >= 0 {
		err = c.fromLogs(logs, from, snap)
	}
	switch {
	case err != nil || c.history != nil:
	case haveSnapshot:
		err = c.fromSnapshot(logs, snap)
	default:
		err = fmt.Errorf("there is no usable snapshot at or below %v", to)
	}
	if err == nil {
		err = c.checkGeneration()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// fromLogs prepares to serve the follower from the logs alone. It leaves
// c.history nil if a snapshot is needed instead.
func (c *Catchup) fromLogs(logs []entry, from txn.Zxid, snap entry) error {
	h := c.historyAfter(logs, min(from, c.to))
	ok, err := true, error(nil)
	if from < c.to {
		ok, err = h.seek()
	}
	if ok && err == nil {
		ok, err = c.beatsSnapshot(*h, snap)
	}
	if ok && err == nil {
		c.Start, c.history = h.last, h
	}
	if asDamage(err) != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *Catchup) historyAfter(logs []entry, z txn.Zxid) *historyReader {
	h := c.store.dir.historyAfter(logs, z)
	h.jumps, h.strict = c.jumps, true
	return h
}

// beatsSnapshot reports whether sending txns is better than sending the
// snapshot `snap`. It reads the txns that the snapshot would replace, to check
// that they are intact and not too large. It takes h by value, so the caller's
// reader does not advance.
func (c *Catchup) beatsSnapshot(h historyReader, snap entry) (bool, error) {
	defer h.close()
	goal := min(c.to, max(snap.zxid, c.base))
	if h.last >= goal {
		return true, nil
	}
	budget := int64(diffSlack)
	if snap.path != "" {
		size, err := c.store.dir.Size(snap.path)
		if err != nil {
			return false, err
		}
		budget += diffFactor * size
	}
	for h.last < goal {
		payload, err := h.next()
		budget -= int64(len(payload))
		if err != nil || budget < 0 {
			return false, err
		}
	}
	return true, nil
}

func (c *Catchup) fromSnapshot(logs []entry, snap entry) (err error) {
	c.snapshot, err = c.store.dir.openSnapshot(snap.path)
	if err != nil {
		return c.noteDamage(snap.path, err)
	}
	c.Start, c.Snapshot, c.history = snap.zxid, catchupBody{c}, c.historyAfter(logs, snap.zxid)
	return nil
}

type catchupBody struct{ *Catchup }

func (b catchupBody) Read(p []byte) (int, error) {
	n, err := b.snapshot.Read(p)
	return n, b.noteDamage(b.snapshot.path, err)
}

// noteDamage returns err unchanged. If err reports damage, it also marks the
// snapshot at path as unusable, so that no follower is offered it again.
func (c *Catchup) noteDamage(path string, err error) error {
	if asDamage(err) != nil && c.checkGeneration() == nil {
		c.store.setUsable(path, false)
	}
	return err
}

// Next returns the next encoded txn in the range (c.Start, c.to], or io.EOF
// after the last. The bytes are valid until the next call. Next fails if a txn
// is missing or damaged, or if a Truncate or an Install has happened since the
// Catchup began.
func (c *Catchup) Next() ([]byte, error) {
	if c.err != nil {
		return nil, c.err
	}
	payload, err := c.read()
	// Truncate and Install increment the store's generation counter before they
	// alter the history. So the read was valid if the counter is still unchanged
	// after it.
	c.err = c.checkGeneration()
	if c.err == nil {
		c.err = err
	}
	if c.err != nil {
		return nil, c.err
	}
	return payload, nil
}

func (c *Catchup) read() ([]byte, error) {
	h := c.history
	last := h.last
	if last >= c.to {
		return nil, io.EOF
	}
	payload, err := h.next()
	switch {
	case err == nil && h.last > c.to && c.to.Counter() == 0:
		return nil, io.EOF
	case err == nil && h.last > c.to, errors.Is(err, io.EOF):
		return nil, fmt.Errorf("the logs lead to %v and not on to %v", last, c.to)
	}
	return payload, err
}

func (c *Catchup) checkGeneration() error {
	if c.store.generation.Load() != c.generation {
		return errRewritten
	}
	return nil
}

// Close closes the files.
func (c *Catchup) Close() error {
	c.err = errors.New("the catchup is closed")
	if c.history != nil {
		c.history.close()
	}
	if c.snapshot != nil {
		return c.snapshot.Close()
	}
	return nil
}
