package zab

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
)

// warnEvery is the shortest time between two warnings on the same topic.
const warnEvery = 30 * time.Second

func (n *Node) warn(topic, message string, attrs ...any) {
	if len(n.nextWarning) > maxContacts {
		clear(n.nextWarning)
	}
	if now := n.clock.Awake; now >= n.nextWarning[topic] {
		n.nextWarning[topic] = now + warnEvery
		n.opts.Logger.Warn(message, attrs...)
	}
}

// Obstacle returns an error if lost, damaged or conflicting data, on this server or another,
// is keeping the ensemble from working. The error tells the operator what to do. It returns
// nil if the server merely has no quorum.
func (n *Node) Obstacle() error {
	const orRescue = "If no server has whole data, stop them all and run zooid rescue on the best"
	if err := n.StaysOut(); err != nil {
		return err
	}
	if l, leads := n.role.(*leader); leads {
		if i := slices.IndexFunc(l.learners, func(p *learner) bool { return p.differs }); i >= 0 {
			return fmt.Errorf("server %d has another tree than this one, and only a quorum can tell which is right. "+
				"Start the other servers, or run zooid discard on the wrong one", l.learners[i].id)
		}
	}
	if n.serving {
		return nil
	}
	if n.clock.Awake < n.conflict.reportUntil {
		return fmt.Errorf("this server does not join, because %w. That leader may be just starting or ending; otherwise this line soon says what to do", n.conflict.cause)
	}
	switch own := n.integrity.Profile(); {
	case own.Trust == profile.Damaged:
		return fmt.Errorf("the data is damaged, so this server waits for a leader to sync it: %w. %s", n.integrity.Damage(), orRescue)
	case own.HasNothing() && n.anyVoterHasHistory():
		return errors.New("this server has no data and another has, so it waits for a leader to sync it, or until every voter is running. " + orRescue)
	}
	for _, c := range n.contacts {
		if err := n.obstacleFrom(c); err != nil {
			return err
		}
	}
	return nil
}

// obstacleFrom returns why c, a voter that is running, cannot help this server to form a
// quorum. It returns nil if c can help.
func (n *Node) obstacleFrom(c *contact) error {
	own := n.integrity.Profile()
	if !n.isVoter(c.id) || !n.hears(c) || c.profile == nil || own.Trust != profile.Trusted {
		return nil
	}
	if c.profile.Trust != profile.Trusted {
		return fmt.Errorf("server %d has no data that it can vouch for, so it counts toward a quorum only when every voter is running. "+
			"If one is gone for good, stop them all and run zooid rescue on the best", c.id)
	}
	// If only one of the two servers objects to following the other, the other merely lags.
	// If both object, their histories have diverged.
	if objection := own.Objection(c.profile, false); objection != nil && c.profile.Objection(&own, false) != nil {
		return fmt.Errorf("this server cannot follow server %d, nor the other way round: %w. "+
			"Start the other servers, or run zooid discard on the one with the wrong data", c.id, objection)
	}
	return nil
}

// warnIfStuck logs the reasons when an election is taking unusually long.
func (e *election) warnIfStuck() {
	if e.clock.Awake-e.began < 2*e.opts.SilenceLimit {
		return
	}
	for _, c := range e.contacts {
		if e.isVoter(c.id) && !e.hears(c) {
			e.warn(fmt.Sprint("unreachable ", c.id), "cannot reach a peer", "server", c.id, "address", c.address(), "error", c.whyUnheard())
		}
	}
	if err := e.Obstacle(); err != nil {
		e.warn("obstacle", err.Error())
	}
}

func (c *contact) whyUnheard() error {
	switch {
	case c.failure == nil:
		return errors.New("it does not answer")
	case errors.Is(c.failure, io.EOF):
		return errors.New("it closes the connection and makes none of its own; check its log and its server.N lines")
	}
	return c.failure
}

// An origin is where a hello, the first message on an election connection, came from.
type origin struct {
	host    string // The remote host of the connection.
	address string // The election address that the hello gave as its sender's.
}

func (o origin) String() string { return o.address + " from " + o.host }

// noteHello warns if election connections that give one server id come from two places by
// turns. That means that two servers have the same myid. A single change is not enough, since
// the server may simply have moved.
func (n *Node) noteHello(c *contact, from origin) {
	if from == c.origins[0] {
		return
	}
	if from == c.origins[1] {
		n.warnOfDuplicateID(c.id, from.String(), c.origins[0].String())
	}
	c.origins = [2]origin{from, c.origins[0]}
}

func (n *Node) warnOfDuplicateID(id int64, one, other string) {
	n.warn(fmt.Sprint("twin ", id), "two servers have the same myid; give each the number of its own server.N line",
		"server", id, "one", one, "other", other)
}
