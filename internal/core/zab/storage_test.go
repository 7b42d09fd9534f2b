package zab_test

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// files are what survives a crash.
type files struct {
	// txns is the whole history. The txns up to the zxid in the field `snapshot` stand
	// for a snapshot's contents, so they can be neither truncated nor sent one by one.
	txns     history
	snapshot txn.Zxid
	// accepted and current are the two epochs.
	accepted, current int64
	// committed is the latest txn that is recorded as committed. It is updated with each write.
	committed txn.Zxid
	// distrusted stands for the distrust marker, the file that says that a server's data must
	// not be used.
	distrusted  bool
	conflicting bool
	// members and proposed are nil until a membership has been saved.
	members, proposed *quorum.Membership
}

// storage is what a process knows of its history, and the writes that it has queued.
type storage struct {
	// log is the whole history, durable or not. Only the txns above the zxid in the field `base`
	// count as in memory.
	log  history
	base txn.Zxid
	// committed is the latest txn that is known to have committed.
	committed   txn.Zxid
	lost        bool
	damage      error
	conflicting bool

	// writes is the queue of pending writes. They reach the disk one at a time, in order.
	writes []*write
	// writing means that the first queued write has started, so no txn can join its batch.
	writing bool
}

// A write is a batch of txns, or else a change that the function in its field `apply` makes to
// the files. A write with neither needs no disk, and only waits for the writes before it.
type write struct {
	batch history
	// apply changes the files, and returns a description of the change for the script's output.
	apply func() string
	done  func()
}

// load reads the files at a start. Like a real server, it applies the whole log, whether
// or not that has committed, and keeps none of it in memory.
func (p *process) load() {
	f := &p.files
	p.storage = storage{committed: f.committed, conflicting: f.conflicting}
	p.reload()
	if f.distrusted {
		p.lost, p.damage = true, errors.New("there is a distrust marker")
	}
}

func (p *process) reload() {
	p.log = slices.Clone(p.files.txns)
	p.base, p.applied = p.log.last(), p.log.last()
}

func (p *process) enqueue(apply func() string, done func()) {
	p.writes = append(p.writes, &write{apply: apply, done: done})
}

// finishWrite makes the write in progress durable, and reports whether there was one.
func (s *server) finishWrite() bool {
	p := s.process
	if p == nil || !p.writing {
		return false
	}
	s.turn(func() {
		w := p.writes[0]
		p.writes, p.writing = p.writes[1:], false
		if w.batch != nil {
			s.files.txns = append(s.files.txns, w.batch...)
			s.printf("durable: txns %v", w.batch)
		} else {
			s.printf("durable: %s", w.apply())
		}
		s.files.committed = min(p.committed, p.Durable())
		if w.done != nil {
			w.done()
		}
	})
	return true
}

// The methods below implement zab.Log.

func (p *process) Append(payload []byte) {
	if z := txn.ZxidOf(payload); !z.Follows(p.Last()) {
		failf("server %d appends %v after %v", p.id, z, p.Last())
	}
	p.log = append(p.log, payload)
	if n := len(p.writes); n == 0 || p.writes[n-1].batch == nil || n == 1 && p.writing {
		p.writes = append(p.writes, &write{})
	}
	last := p.writes[len(p.writes)-1]
	last.batch = append(last.batch, payload)
}

func (p *process) Flush() {
	for !p.writing && len(p.writes) > 0 {
		if w := p.writes[0]; w.batch == nil && w.apply == nil {
			p.writes = p.writes[1:]
			w.done()
		} else {
			p.writing = true
		}
	}
}

func (p *process) Truncate(z txn.Zxid, done func(ok bool)) {
	p.enqueue(func() string {
		if z < p.files.snapshot {
			return fmt.Sprintf("nothing, because the snapshot is above %v", z)
		}
		p.files.txns, p.log = p.files.txns.upTo(z), p.log.upTo(z)
		p.committed = min(p.committed, z)
		if z < p.applied {
			p.reload()
		}
		return fmt.Sprintf("log truncated to %v", z)
	}, func() { done(z >= p.files.snapshot && (p.Last() == z || z.Counter() == 0)) })
}

func (p *process) Between(from, to txn.Zxid) [][]byte {
	if from < p.base {
		failf("server %d reads the txns after %v, and has only those after %v in memory", p.id, from, p.base)
	}
	return p.log.upTo(to).after(from)
}

func (p *process) Find(z txn.Zxid) (txn.Zxid, bool) { return p.log.upTo(z).last(), z >= p.base }
func (p *process) Last() txn.Zxid                   { return p.log.last() }
func (p *process) Durable() txn.Zxid                { return p.files.txns.last() }
func (*process) Congested() bool                    { return false }
func (*process) DiskFull() bool                     { return false }

// The methods below implement zab.Epochs.

func (p *process) Accepted() int64 { return max(p.files.accepted, p.Current()) }
func (p *process) Current() int64  { return max(p.files.current, p.Durable().Epoch()) }

func (p *process) Accept(epoch int64, done func()) {
	p.enqueue(func() string {
		p.files.accepted = epoch
		return fmt.Sprint("acceptedEpoch=", epoch)
	}, done)
}

func (p *process) Adopt(epoch int64, done func()) {
	wasLost := p.lost
	p.enqueue(func() string {
		p.files.current = epoch
		if !wasLost {
			return fmt.Sprint("currentEpoch=", epoch)
		}
		p.files.distrusted, p.lost, p.damage = false, false, nil
		return fmt.Sprintf("currentEpoch=%d, distrust marker removed", epoch)
	}, done)
}

func (p *process) Settle(done func()) {
	p.enqueue(nil, func() {
		if p.lost || p.files.current == p.Current() {
			done()
			return
		}
		if p.files.accepted < p.Accepted() {
			p.Accept(p.Accepted(), nil)
		}
		p.Adopt(p.Current(), done)
	})
}

// The methods below implement zab.Integrity.

func (p *process) Profile() profile.Profile {
	lineage := txn.LineageAt(0)
	for _, payload := range p.log {
		lineage.Extend(payload)
	}
	return profile.Profile{Trust: p.Trust(), Epoch: p.Current(), Lineage: lineage, Committed: p.committed}
}

func (p *process) Trust() profile.Trust {
	switch {
	case p.conflicting:
		return profile.Conflicting
	case p.lost && p.damage == nil:
		return profile.Blank
	case p.lost:
		return profile.Damaged
	case p.Last() == 0 && p.files.current == 0:
		return profile.Empty
	}
	return profile.Trusted
}

func (p *process) Committed() txn.Zxid { return p.committed }
func (p *process) Lost() bool          { return p.lost }
func (p *process) Damage() error       { return p.damage }
func (p *process) MarkConflict()       { p.setConflicting(true) }

func (p *process) Confirm() {
	if p.conflicting {
		p.setConflicting(false)
	}
}

func (p *process) Distrust(cause error) {
	p.lost, p.damage = true, cause
	p.writeMarker()
}

func (p *process) setConflicting(conflicting bool) {
	p.conflicting = conflicting
	p.enqueue(func() string {
		p.files.conflicting = conflicting
		return fmt.Sprint("conflicting=", conflicting)
	}, nil)
}

func (p *process) writeMarker() {
	p.enqueue(func() string {
		p.files.distrusted = true
		return "distrust marker"
	}, nil)
}
