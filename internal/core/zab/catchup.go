package zab

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// sync sends a learner the history that it lacks, as a DIFF, a TRUNC or a SNAP, and then
// NEWLEADER. If that has to wait for a commit or a heartbeat, the method does nothing, and is
// called again later.
func (l *leader) sync(p *learner) {
	if !l.maySync(p) {
		return
	}
	point, inMemory := l.log.Find(p.from)
	fits := point == p.from || p.from.Counter() == 0
	wantSnap := p.features&wantsSnap != 0 || p.from == 0 && l.committed > 0
	c := l.contact(p.id)
	switch {
	case wantSnap:
	case p.from > l.committed && point == p.from:
		// The learner has reconnected with proposals that have not committed yet. Wait until they
		// have committed. After a DIFF the learner would take them for committed, and a TRUNC
		// could remove txns whose ACKs have been counted.
		return
	case c != nil && c.divergedAt != 0 && c.divergedAt < l.committed && p.from <= l.committed:
		wantSnap, c.divergedAt = true, 0
	case !inMemory || fits || p.extended():
	// The remaining cases are an Apache learner whose log has txns that this history lacks.
	// Apache cannot be relied on to truncate its log, so a SNAP is better. But at a restart
	// Apache replays any old txns above the snapshot's zxid. So the SNAP must wait until the
	// leader has committed past the end of that log. If the leader needs this learner for its
	// quorum, it sends a TRUNC and repairs the learner later.
	case l.committed > p.from:
		wantSnap = true
	case l.phase == broadcasting:
		if l.log.Last() < p.from {
			l.proposeNoOp()
		}
		return
	case l.hasQuorumOf(func(other *learner) bool { return other.phase >= syncing }):
		return
	case c != nil:
		// Apache cannot truncate to a zxid with counter 0, which names no txn. In that case the
		// learner gets a SNAP anyway.
		c.divergedAt, wantSnap = p.from, point.Counter() == 0
	}
	if !p.extended() && !wantSnap && p.from != l.committed && l.phase != broadcasting {
		l.needsOwnCommit = true
	}
	if inMemory && !wantSnap {
		p.out = appendOpening(p.out, p.from, point, l.committed)
		l.finishSync(p, point)
		return
	}
	l.stream(p, &catchup{from: p.from, wantSnap: wantSnap, canTrunc: p.extended()})
	if l.phase != broadcasting {
		l.finishSync(p, p.catchup.to)
	}
}

// canRepair reports whether now is the time to send a snapshot to an Apache learner that may
// not have truncated its log. The leader must have committed past the end of that log, and
// have a quorum without this learner.
func (l *leader) canRepair(p *learner) bool {
	c := l.contact(p.id)
	return c != nil && c.divergedAt != 0 && c.divergedAt < l.committed &&
		l.hasQuorumOf(func(other *learner) bool { return other != p && other.phase == broadcasting })
}

// stream starts to send the learner a part of the history that it lacks, from the leader's
// files.
func (l *leader) stream(p *learner, c *catchup) {
	c.transfer, c.to = l.opts.Transfer, min(l.log.Durable(), l.committed)
	p.catchup, p.phase, p.heard = c, streaming, l.clock.Awake
	p.flush()
	p.socket.Stream(c)
}

// continueSync runs when a stream from the files has ended, and sends the txns that committed
// during that stream. If those txns are no longer in memory, they are streamed from the files
// too. That repeats while the remainder is large and still shrinking. Only then does the
// learner join the broadcast. If the broadcast were queued behind a long stream, it would
// overflow the learner's backlog.
func (l *leader) continueSync(p *learner) {
	before := p.catchup
	p.snapped = p.snapped || before.snapped.Load()
	if _, inMemory := l.log.Find(before.to); inMemory {
		l.finishSync(p, before.to)
		return
	}
	l.stream(p, &catchup{from: before.to, previousSize: max(before.size, 1)})
	if before.size < l.opts.MaxBacklog/8 || before.previousSize > 0 && before.size >= before.previousSize {
		l.finishSync(p, p.catchup.to)
	}
}

// finishSync sends the committed txns after the zxid `from`, which are in memory, then
// NEWLEADER, and then the proposals that have not committed. From here on the learner gets
// the broadcast.
func (l *leader) finishSync(p *learner, from txn.Zxid) {
	l.noteSync(p)
	for _, payload := range l.log.Between(from, l.committed) {
		p.out = appendPair(p.out, payload)
	}
	// Uncommitted proposals are sent after NEWLEADER, because Apache 3.8.0 can lose track of
	// those that come before it. Apache also activates the membership in NEWLEADER as soon as it
	// gets UPTODATE. So once the broadcast has begun, NEWLEADER carries only the committed
	// membership.
	members := l.text
	if l.phase != broadcasting && l.next != nil {
		members = []byte(l.next.Text())
	}
	if own := l.integrity.Profile(); p.profile != nil {
		p.send(leaderProfile, 0, own.Append(nil))
	}
	p.send(newLeader, txn.MakeZxid(l.epoch, 0), members)
	if !p.observer {
		for _, payload := range l.log.Between(l.committed, l.log.Last()) {
			p.send(proposal, txn.ZxidOf(payload), payload)
		}
	}
	p.phase, p.heard, p.acked = syncing, l.clock.Awake, l.committed
}

// appendOpening appends the first packet of a learner's synchronization, if that needs no
// snapshot. The learner's history ends at the zxid `from`, and agrees with the leader's up to
// the zxid `point`. The learner gets a TRUNC if it has txns after `point`. Otherwise it gets a
// DIFF that ends at the zxid `to`.
func appendOpening(b []byte, from, point, to txn.Zxid) []byte {
	if point == from || from.Counter() == 0 {
		return appendPacket(b, diff, to, nil)
	}
	return appendPacket(b, trunc, point, nil)
}

// A catchup is a Source that reads history that a learner lacks from the leader's files,
// outside the event loop and only as fast as the learner takes it. So a slow learner costs the
// leader neither memory nor time in that loop.
type catchup struct {
	transfer Transfer
	// The learner's history ends at the zxid `from` before this stream from the leader's files,
	// and at the zxid `to` after it.
	from, to txn.Zxid
	wantSnap bool
	// canTrunc means that the learner can be trusted to truncate its log correctly.
	canTrunc bool
	// size is how many bytes this stream has produced so far.
	size int
	// previousSize is the size of the previous stream to the same learner, which this one
	// continues, or 0 if this is the first.
	previousSize int
	files        *StoredHistory
	// snapshot is the rest of the snapshot to send, or nil if none is left.
	snapshot io.Reader

	// The fields below are set by the goroutine that sends, and read in the event loop.

	moved   atomic.Bool           // Output has been produced since the event loop last looked.
	ended   atomic.Bool           // All the output has been produced.
	snapped atomic.Bool           // The output began with a snapshot.
	failure atomic.Pointer[error] // The error that ended the catchup early, or nil.
}

// catchupPart is about how many bytes of history a leader reads from its files for a learner
// at a time.
const catchupPart = 64 << 10

func (c *catchup) Next(b []byte) ([]byte, error) {
	c.moved.Store(true)
	b, err := c.next(b)
	c.size += len(b)
	if errors.Is(err, io.EOF) {
		c.ended.Store(true)
	} else if err != nil {
		err = fmt.Errorf("reading this server's files for a sync: %w", err)
		c.failure.Store(new(err))
	}
	return b, err
}

func (c *catchup) next(b []byte) ([]byte, error) {
	if c.files == nil {
		return c.open(b)
	}
	if c.snapshot != nil {
		b = slices.Grow(b, catchupPart)
		n, err := c.snapshot.Read(b[len(b):cap(b)])
		b = b[:len(b)+n]
		if errors.Is(err, io.EOF) {
			b, c.snapshot, err = append(b, snapEnd...), nil, nil
		}
		return b, err
	}
	for len(b) < catchupPart {
		payload, err := c.files.Txns.Next()
		if err != nil {
			return b, err
		}
		b = appendPair(b, payload)
	}
	return b, nil
}

// open opens the files, and appends the packet that says whether a DIFF, a TRUNC or a SNAP
// follows.
func (c *catchup) open(b []byte) ([]byte, error) {
	files, err := c.transfer.ReadSince(c.from, c.to, c.wantSnap)
	if err != nil {
		return b, err
	}
	if c.previousSize > 0 {
		c.files = files
		if files.Snapshot != nil {
			err = errors.New("more was written meanwhile than the logs are worth")
		}
		return b, err
	}
	if files.Snapshot == nil && files.Start != c.from && c.from.Counter() != 0 && !c.canTrunc {
		c.wantSnap = true
		return b, files.Txns.Close()
	}
	c.files, c.snapshot = files, files.Snapshot
	if c.snapshot != nil {
		c.snapped.Store(true)
		return appendPacket(b, snap, files.Start, nil), nil
	}
	return appendOpening(b, c.from, files.Start, c.to), nil
}

func (c *catchup) Close() {
	if c.files != nil {
		c.files.Txns.Close()
	}
}
