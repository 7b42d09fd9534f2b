package zab

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file is how a server keeps out of an ensemble whose history is not its own.
//
// Invariant: a server never gives up a txn that it knows to have committed, unless
// an operator has rescued another history.

const operatorChoices = "To take the ensemble's data, stop this server and run zooid discard on it. " +
	"To make this data the truth, stop every server, run zooid rescue on this one, and start it first"

var errRefused = errors.New("its history is another")

// A refusal is why a server stays out.
type conflict struct {
	cause error
	// outrankedAt is when this server first saw a leader that sends no profiles in an
	// epoch below its own. It is 0 if there is no such leader.
	olderLeaderSince time.Duration
	// Until shunnedUntil, Obstacle reports that leader. The server is not yet sure enough to stay out.
	reportUntil time.Duration
}

// StaysOut returns why this server keeps out of its ensemble until an operator acts, or nil.
func (n *Node) StaysOut() error {
	if n.integrity.Trust() != profile.Conflicting {
		return nil
	}
	cause := cmp.Or(n.conflict.cause, errors.New("it has met a quorum with another history, or has taken writes as a standalone server"))
	return fmt.Errorf("this server stays out and keeps its files, because %w. %s", cause, operatorChoices)
}

func (n *Node) stayOut(cause error) {
	n.integrity.MarkConflict()
	n.conflict.cause = cause
	n.opts.Logger.Error(n.StaysOut().Error())
}

// refused takes the word of a leader that has made sure of its quorum.
func (f *follower) refused(pk *packet) error {
	r := wire.NewReader(pk.data)
	own, leader := f.integrity.Profile(), profile.Read(&r)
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
	committed := f.integrity.Committed()
	if z >= committed {
		return nil
	}
	f.stayOut(fmt.Errorf("the leader's history ends at %v, and lacks txn %v, which had committed", z, committed))
	return errRefused
}

// shuns reports whether this server must not connect to c, which a quorum follows.
func (e *election) mustAvoid(c *contact) bool {
	own := e.integrity.Profile()
	if c.profile != nil {
		if own.Trust != profile.Conflicting {
			return false
		}
		e.conflict.cause = own.Objection(c.profile, true)
		return e.conflict.cause != nil
	}
	if c.latest.epoch >= own.Epoch || own.Trust == profile.Conflicting {
		e.conflict.olderLeaderSince = 0
		return own.Trust == profile.Conflicting
	}
	// An older zooid would hand over to the higher epoch. A leader that has been
	// deposed, or has not yet begun its own epoch, does not last this long.
	now := e.clock.Awake
	if e.conflict.olderLeaderSince < e.began || e.conflict.olderLeaderSince == 0 || c.link.silence() > staleLink {
		e.conflict.olderLeaderSince = now
	}
	cause := fmt.Errorf("the data is of epoch %d, which the ensemble has not reached: its leader is in epoch %d", own.Epoch, c.latest.epoch)
	switch lasted := now - e.conflict.olderLeaderSince; {
	case lasted > e.opts.InitLimit+e.opts.SyncLimit:
		e.stayOut(cause)
	case lasted > 2*e.opts.SilenceLimit:
		e.conflict.cause, e.conflict.reportUntil = cause, now+e.opts.SilenceLimit
	}
	return true
}
