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

// This file is the learner's side of a conflict. A server whose history conflicts with its
// leader's stays out of the ensemble and keeps its files, until an operator decides which
// history is right.
//
// Invariant: a server never gives up a txn that it knows to have committed, unless an operator
// has chosen another history with zooid rescue.

const operatorChoices = "To take the ensemble's data, stop this server and run zooid discard on it. " +
	"To make this data the truth, stop every server, run zooid rescue on this one, and start it first"

var errRefused = errors.New("its history is another")

// A conflict records why this server does not join its ensemble.
type conflict struct {
	cause error
	// olderLeaderSince is when this server first saw a leader that runs Apache or an older
	// zooid, and whose epoch is earlier than that of this server's data. It is 0 if there is no
	// such leader.
	olderLeaderSince time.Duration
	// reportUntil is the time until which Obstacle reports a leader that is in an earlier
	// epoch than this server's data. That covers the period in which a conflict is likely, but
	// not yet certain enough to be stored.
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

// refused handles a leader's refusal of this server. A leader sends one only after it has
// proved that it still has a quorum. So if this server also finds a conflict, that conflict is
// real.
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

// keepCommitted refuses a synchronization that would make the history end at z, if that drops
// a txn known to have committed. This guards against leaders that run Apache or an older
// zooid. Any other leader gets a summary of this server's history, and refuses the server
// before the synchronization.
func (f *follower) keepCommitted(z txn.Zxid) error {
	committed := f.integrity.Committed()
	if z >= committed {
		return nil
	}
	f.stayOut(fmt.Errorf("the leader's history ends at %v, and lacks txn %v, which had committed", z, committed))
	return errRefused
}

// mustAvoid reports whether this server must not connect to c, a leader that a quorum follows,
// because their histories conflict.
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
	// The leader is in an earlier epoch than this server's data. Do not connect, because an
	// older release of zooid would step down for the higher epoch. The leader may also just
	// have been deposed, or not have begun its epoch yet. Those states pass quickly, so the
	// conflict is stored only if the leader stays in the earlier epoch.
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
