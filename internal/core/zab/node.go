// Package zab is ZooKeeper's atomic broadcast, in Apache's wire format:
// election, discovery, synchronization and broadcast.
//
// It has no goroutine, socket, file or clock of its own. The replica's loop gives
// it input, ticks and disk completions, and calls Flush after each.
package zab

import (
	"errors"
	"log/slog"
	"time"

	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Machine is the service that Zab replicates. Txns reach it through the History.
type Machine interface {
	// Serve starts a term. The tree holds committed txns only, and among them
	// all of earlier epochs. Halt ends it.
	Serve(Term)
	Halt()
	// Lease lets the server answer clients until the clock's Now reaches until.
	Lease(until time.Duration)
	// Touched visits the sessions heard from since the last call.
	Touched(visit func(session int64, timeoutMs int32))
	// Reconfigured gives this server's line in a new membership, or its last one.
	Reconfigured(self quorum.Member)

	// The rest is called on the leader, on behalf of the given server.

	// Prepare proposes the one txn that answers req.
	Prepare(server int64, req *wire.Request)
	// Resume hands a session to the server, and reports whether it is alive.
	Resume(server, session int64, timeoutMs int32) bool
	Touch(server, session int64, timeoutMs int32)
	// Lost says that the server will report no more, though it may answer its
	// clients until the given Awake time.
	Lost(server int64, until time.Duration)
}

// A Term is a time of service under one leader.
type Term struct {
	Epoch   int64
	Leading bool
	// Extended means that the leader is zooid.
	Extended bool
	// ApacheVoters and ApacheMembers mean that one may be an Apache server.
	ApacheVoters, ApacheMembers bool
}

// Options configure a Node.
type Options struct {
	ID int64
	// Membership has no members for a standalone server.
	Membership *quorum.Membership
	// Self is this server's line, and Next the change that SaveMembership last got.
	Self quorum.Member
	Next *quorum.Membership
	// SaveMembership runs on the disk's ordered lane. If it is nil, the membership never changes.
	SaveMembership func(self quorum.Member, members, next *quorum.Membership) error

	Network Network
	Machine Machine
	History *history.History
	Clock   *clock.Clock
	Log     *slog.Logger

	// InitLimit and SyncLimit are Apache's. SilenceLimit takes the place of
	// SyncLimit between zooid servers.
	InitLimit, SyncLimit, SilenceLimit time.Duration
	DialLimit                          time.Duration
	// Lease is how long a round of pings lets servers answer their clients.
	Lease        time.Duration
	PingInterval time.Duration
	// MaxRequest limits a learner's packets, and MaxBacklog what may be queued for it.
	MaxRequest, MaxBacklog int
	// LastCounter is the zxid counter at which a leader hands over.
	LastCounter uint32
}

// A role is what a Node is doing.
type role interface {
	// heard says that a contact has spoken, or that its link has ended.
	heard(*contact)
	tick()
	flush()
	end()
}

// A Node is one server's part in the protocol.
type Node struct {
	opts    Options
	clock   *clock.Clock
	history *history.History
	machine Machine
	roster

	role role
	// stance is what this server tells others: its vote, or the one that ended
	// its election.
	stance   notification
	links    []*Link
	contacts []*contact
	// early holds learners that chose this server before it knew itself chosen.
	early []*Link

	serving bool
	// failures counts the roles in a row that ended before they served.
	failures int
	// slowStarts counts the times since it last served that it was too slow to begin as leader.
	slowStarts int
	refusal    refusal
	// wantSnap is set when no DIFF or TRUNC can bring this history to the leader's.
	wantSnap bool
	// epochFloor is the highest epoch that a member is known to have accepted.
	epochFloor int64
	// appointed, unless nil, takes the place of the next election.
	appointed            *vote
	stopping             func()
	stats                Stats
	startedAt, electedAt time.Duration
	// nextWarning is, by topic, when a warning may be repeated.
	nextWarning map[string]time.Duration
}

// New returns a Node that does nothing until Start.
func New(opts Options) *Node {
	n := &Node{opts: opts, clock: opts.Clock, history: opts.History, machine: opts.Machine, nextWarning: map[string]time.Duration{}}
	n.roster = roster{members: opts.Membership, self: opts.Self, text: []byte(opts.Membership.Text())}
	if opts.Next != nil && opts.Next.Version > n.members.Version {
		n.next = opts.Next
	}
	n.meet()
	n.role = &resting{Node: n}
	return n
}

// Start begins to look for a leader, or to serve alone.
func (n *Node) Start() {
	if n.startedAt = n.clock.Awake; len(n.members.Members) == 0 {
		n.standAlone()
	} else {
		n.rest(0)
	}
}

// resting is the role between two others.
//
// Invariant: a server votes, and reports its zxid, only when its last role's
// writes are durable. Otherwise the report, the log and the tree could disagree.
type resting struct {
	*Node
	settled bool
	until   time.Duration
}

func (n *Node) rest(pause time.Duration) {
	r := &resting{Node: n, until: n.clock.Awake + pause}
	n.role, n.stance.state = r, looking
	n.history.Settle(func() {
		if n.role == r {
			r.settled = true
			r.tick()
		}
	})
}

func (r *resting) tick() {
	switch {
	case !r.settled:
	case r.stopping != nil:
		r.settled = false
		r.history.Checkpoint(r.stopping)
	case r.clock.Awake < r.until:
	case r.appointed != nil:
		r.takeAppointment()
	default:
		if r.review(); r.saving > 0 {
			r.rest(0)
		} else {
			r.elect()
		}
	}
}

func (*resting) heard(*contact) {}
func (*resting) flush()         {}
func (*resting) end()           {}

// leave ends the present role.
func (n *Node) leave(reason error) {
	// The first retry is free. Later ones slow down, lest a server that cannot
	// join spin, and keep its leader busy with syncs.
	var pause time.Duration
	if n.failures > 1 {
		pause = min(10*time.Millisecond<<min(n.failures, 8), maxResend, n.opts.SilenceLimit)
	}
	if n.stopping == nil && n.failures&(n.failures-1) == 0 {
		n.opts.Log.Warn("looking for a leader", "because", reason)
	}
	n.failures++
	if n.stopping != nil {
		// Election links go first, so that the others wait for no vote from here.
		for _, c := range n.contacts {
			if c.link != nil {
				c.link.close()
			}
		}
	}
	n.role.end()
	if n.serving && n.stopping == nil {
		n.machine.Halt()
	}
	n.serving = false
	n.rest(pause)
}

func (n *Node) serve(term Term) {
	n.serving, n.failures, n.slowStarts, n.refusal = true, 0, 0, refusal{}
	n.noteServing(term)
	term.ApacheMembers = n.anyMember(func(c *contact) bool { return c.runs != zooid })
	term.ApacheVoters = n.anyMember(func(c *contact) bool { return c.runs != zooid && n.isVoter(c.id) })
	n.machine.Serve(term)
}

// Stop leaves the ensemble for good, and calls done when the log is durable. A
// leader first commits what it has proposed. The Machine is not halted, so that
// it can still send the replies that it has made.
func (n *Node) Stop(done func()) {
	n.stopping = done
	if l, ok := n.role.(*leader); ok && n.serving {
		l.handOver(errors.New("this server is stopping"))
	} else {
		n.leave(nil)
	}
}

// Tick lets time pass.
func (n *Node) Tick() {
	for _, l := range n.links {
		if l.deadline != 0 && n.clock.Awake > l.deadline {
			l.close()
		}
	}
	n.role.tick()
}

// Flush acts on all the input since the last call, and hands over the output.
func (n *Node) Flush() {
	n.history.Flush()
	n.role.flush()
	n.history.Flush()
	n.checkInvariants()
	for _, l := range n.links {
		l.flush()
	}
}

// Forward sends a write to the leader. It, Sync and Revalidate are answered in
// the order of the calls, or not at all if the term ends.
func (n *Node) Forward(req *wire.Request) {
	switch r := n.role.(type) {
	case *leader:
		r.prepare(n.opts.ID, req)
	case *follower:
		r.link.out = appendRequest(r.link.out, req, r.extended)
	}
}

// Sync calls done when this server has applied all that the leader had proposed
// on receiving req. A zooid leader first makes sure that it still leads.
func (n *Node) Sync(req *wire.Request, done func()) {
	switch r := n.role.(type) {
	case *leader:
		r.await(true, done)
	case *follower:
		r.sync(req, done)
	}
}

// Revalidate claims a session for this server. By the time done says that it is
// alive, every write of its earlier connections has applied here or never will.
func (n *Node) Revalidate(session int64, timeoutMs int32, done func(alive bool)) {
	switch r := n.role.(type) {
	case *leader:
		r.revalidate(n.opts.ID, session, timeoutMs, done)
	case *follower:
		r.revalidate(session, timeoutMs, done)
	}
}

// NextZxid returns the zxid for the leader's next txn, unless it may propose no more.
func (n *Node) NextZxid() (txn.Zxid, bool) {
	if l, ok := n.role.(*leader); ok {
		return l.nextZxid()
	}
	return 0, false
}

// Propose broadcasts the txn for NextZxid, and keeps payload.
func (n *Node) Propose(payload []byte) { n.role.(*leader).propose(payload) }

// Reported returns the leader's Awake time up to which a server has told of the
// sessions that it heard from. One that is gone has told all it ever will.
func (n *Node) Reported(server int64) time.Duration {
	if l, ok := n.role.(*leader); ok {
		if p := l.learner(server); p != nil && p.phase == broadcasting {
			return p.reported
		}
	}
	return n.clock.Awake
}

// Close ends all links and frees a snapshot that is still arriving. No other call may follow.
func (n *Node) Close() {
	n.serving = false
	n.role.end()
	for _, l := range n.links {
		l.close()
	}
}
