package zab_test

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
)

// tickInterval is the step in which time passes.
const tickInterval = 25 * time.Millisecond

// A cluster holds the servers, the network and the clock for one test script from testdata.
// Nothing in it happens until a command of the script says so.
type cluster struct {
	network
	// servers are in order of id, which starts at 1.
	servers []*server
	// members is the membership that the operator configured.
	members  *quorum.Membership
	reconfig bool
	now      time.Duration
	// committed is the longest history that any server has committed.
	committed history

	output []string
	quiet  bool
	// printedTime is the time that the output last showed.
	printedTime time.Duration
}

// printf adds a line to the output, after a line with the time if that has changed.
func (c *cluster) printf(format string, args ...any) {
	if c.quiet {
		return
	}
	if c.now != c.printedTime {
		c.printedTime = c.now
		c.output = append(c.output, fmt.Sprintf("at %v:", c.now))
	}
	c.output = append(c.output, fmt.Sprintf(format, args...))
}

// stabilize delivers messages and finishes writes until none is left. The network is
// faster than the disks: a write finishes only when no message can be delivered.
func (c *cluster) stabilize() {
	repeat(func() bool {
		progress := c.deliverOldest()
		if !progress {
			for _, s := range c.servers {
				progress = s.finishWrite() || progress
			}
		}
		return progress
	})
}

// tick lets d pass, in steps. After each step it delivers all messages and finishes all disk
// writes.
func (c *cluster) tick(d time.Duration) {
	for end := c.now + d; c.now < end; {
		c.now += tickInterval
		for _, s := range c.servers {
			if s.process != nil {
				s.turn(s.process.node.Tick)
			}
		}
		c.stabilize()
	}
}

// repeat calls the function `step` until that returns false, which means that it had nothing
// to do.
func repeat(step func() bool) {
	for range 1000 {
		if !step() {
			return
		}
	}
	failf("the servers keep each other busy for ever, with no time passing")
}

// checkCommit checks two of Zab's guarantees when server s commits the history h: all
// servers commit the same txns, and each committed txn is durable on a quorum. The check
// does not depend on a script's recorded output, so -rewrite cannot record a run that breaks
// them.
func (c *cluster) checkCommit(s *server, h history) {
	members, _ := s.process.node.Membership()
	for i, payload := range h {
		if i < len(c.committed) {
			if !bytes.Equal(payload, c.committed[i]) {
				failf("unsafe: server %d commits %s where %s has committed", s.id, describeTxn(payload), describeTxn(c.committed[i]))
			}
			continue
		}
		durable := func(id int64) bool {
			return slices.ContainsFunc(c.servers[id-1].files.txns, func(p []byte) bool { return bytes.Equal(p, payload) })
		}
		if !members.Quorum(durable) {
			failf("unsafe: server %d commits %s, which is not durable on a quorum", s.id, describeTxn(payload))
		}
		c.committed = append(c.committed, payload)
	}
}
