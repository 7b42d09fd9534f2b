package zab

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file is how a server keeps out of an ensemble whose history is not its own.
//
// Invariant: a server never gives up a txn that it knows to have committed, unless
// an operator has rescued another history.

const waysOn = "To take the ensemble's data, stop this server and run zooid discard on it. " +
	"To make this data the truth, stop every server, run zooid rescue on this one, and start it first"

var errRefused = errors.New("its history is another")

// A refusal is why a server stays out.
type refusal struct {
	cause error
	// outrankedAt is when this server first saw a leader that sends no profiles in an
	// epoch below its own. It is 0 if there is no such leader.
	outrankedAt time.Duration
	// Until shunnedUntil, Obstacle reports that leader. The server is not yet sure enough to stay out.
	shunnedUntil time.Duration
}

// StaysOut returns why this server keeps out of its ensemble until an operator acts, or nil.
func (n *Node) StaysOut() error {
	if n.history.Trust() != history.Conflicting {
		return nil
	}
	cause := cmp.Or(n.refusal.cause, errors.New("it has met a quorum with another history, or has taken writes as a standalone server"))
	return fmt.Errorf("this server stays out and keeps its files, because %w. %s", cause, waysOn)
}

func (n *Node) stayOut(cause error) {
	n.history.MarkConflict()
	n.refusal.cause = cause
	n.opts.Log.Error(n.StaysOut().Error())
}

// refused takes the word of a leader that has made sure of its quorum.
func (f *follower) refused(pk *packet) error {
	r := wire.NewReader(pk.data)
	own, leader := f.history.Profile(), history.ReadProfile(&r)
	if r.Err() != nil {
		return r.Err()
	}
	if objection := own.Objection(leader, true); objection != nil {
		f.stayOut(objection)
	}
	return errRefused
}

// keepCommitted refuses a sync that would end the history at z, below a committed
// txn. Only a leader that knows no profiles gets that far.
func (f *follower) keepCommitted(z txn.Zxid) error {
	committed := f.history.Committed()
	if z >= committed {
		return nil
	}
	f.stayOut(fmt.Errorf("the leader's history ends at %v, and lacks txn %v, which had committed", z, committed))
	return errRefused
}

// shuns reports whether this server must not connect to c, which a quorum follows.
func (e *election) shuns(c *contact) bool {
	own := e.history.Profile()
	if c.profile != nil {
		if own.Trust != history.Conflicting {
			return false
		}
		e.refusal.cause = own.Objection(c.profile, true)
		return e.refusal.cause != nil
	}
	if c.said.epoch >= own.Epoch || own.Trust == history.Conflicting {
		e.refusal.outrankedAt = 0
		return own.Trust == history.Conflicting
	}
	// An older zooid would hand over to the higher epoch. A leader that has been
	// deposed, or has not yet begun its own epoch, does not last this long.
	now := e.clock.Awake
	if e.refusal.outrankedAt < e.began || e.refusal.outrankedAt == 0 || c.link.silence() > staleLink {
		e.refusal.outrankedAt = now
	}
	cause := fmt.Errorf("the data is of epoch %d, which the ensemble has not reached: its leader is in epoch %d", own.Epoch, c.said.epoch)
	switch lasted := now - e.refusal.outrankedAt; {
	case lasted > e.opts.InitLimit+e.opts.SyncLimit:
		e.stayOut(cause)
	case lasted > 2*e.opts.SilenceLimit:
		e.refusal.cause, e.refusal.shunnedUntil = cause, now+e.opts.SilenceLimit
	}
	return true
}
