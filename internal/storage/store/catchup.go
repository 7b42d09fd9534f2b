package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// Txns are sent in place of a snapshot unless they outweigh it by this much. They
// spare the follower from building and writing a whole tree.
const (
	diffFactor = 2
	diffSlack  = 64 << 10
)

// A Catchup is what brings a follower up to date: perhaps a snapshot, then txns.
// One goroutine at a time may use it.
type Catchup struct {
	// Start is the point of the history that the txns follow.
	Start txn.Zxid
	// Snapshot is the uncompressed body of the tree at Start, or nil if the follower
	// has that. If it is damaged, an error takes the place of its last bytes.
	Snapshot io.Reader

	store    *Store
	era      int64
	base, to txn.Zxid
	jumps    jumps
	snapshot *snapshotReader
	history  *history
	err      error
}

// Since returns the history up to to, a durable txn or a snapshot's label, for a
// follower whose own ends at from. If the logs can do it alone, Start is the last
// point at or below from. Otherwise, or if wantSnapshot, Start is the label of
// the newest snapshot at or below to.
func (s *Store) Since(from, to txn.Zxid, wantSnapshot bool) (*Catchup, error) {
	c := &Catchup{store: s, era: s.era.Load()}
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
		err = c.checkEra()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// fromLogs leaves c.history nil if a snapshot is needed.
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

func (c *Catchup) historyAfter(logs []entry, z txn.Zxid) *history {
	h := c.store.dir.historyAfter(logs, z)
	h.jumps, h.strict = c.jumps, true
	return h
}

// beatsSnapshot reads, with a copy of the history, the txns that snap would
// spare, to see that they are whole and not too many.
func (c *Catchup) beatsSnapshot(h history, snap entry) (bool, error) {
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
		if budget -= int64(len(payload)); err != nil || budget < 0 {
			return false, err
		}
	}
	return true, nil
}

func (c *Catchup) fromSnapshot(logs []entry, snap entry) (err error) {
	if c.snapshot, err = c.store.dir.openSnapshot(snap.path); err != nil {
		return c.note(snap.path, err)
	}
	c.Start, c.Snapshot, c.history = snap.zxid, catchupBody{c}, c.historyAfter(logs, snap.zxid)
	return nil
}

type catchupBody struct{ *Catchup }

func (b catchupBody) Read(p []byte) (int, error) {
	n, err := b.snapshot.Read(p)
	return n, b.note(b.snapshot.path, err)
}

// note keeps a damaged snapshot from being offered again.
func (c *Catchup) note(path string, err error) error {
	if asDamage(err) != nil && c.checkEra() == nil {
		c.store.setUsable(path, false)
	}
	return err
}

// Next returns the next txn in (Start, to], valid until the next call, and then
// io.EOF. It fails at a hole or damage, and after a Truncate or an Install.
func (c *Catchup) Next() ([]byte, error) {
	if c.err != nil {
		return nil, c.err
	}
	payload, err := c.read()
	// Look after the read: a rewrite announces itself before it touches a file.
	if c.err = c.checkEra(); c.err == nil {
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

func (c *Catchup) checkEra() error {
	if c.store.era.Load() != c.era {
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
