package zab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	// A connection to the election port begins with a hello, whose first number is one of
	// these two format codes from Apache.
	helloOneAddress    int64 = -65536
	helloManyAddresses int64 = -65535
	// maxNotification is the longest message on the election port, in bytes.
	maxNotification = 512 << 10
	// maxContacts limits how many servers may use the election port, including those that
	// the membership does not list.
	maxContacts = 512
	// maxAddresses limits how many addresses this server takes from the hello of a server that
	// the membership does not list.
	maxAddresses = 8
	// maxAdmin limits the bytes that are kept of a server's admin address.
	maxAdmin = 1024
	// dialCrossing is a short period after this server has dialled a peer. If a hello from
	// that peer arrives within it, the two servers are assumed to have dialled each other
	// at the same time.
	dialCrossing = 50 * time.Millisecond
)

type peerState int32

const (
	looking peerState = iota
	following
	leading
	observing
)

// A vote names a candidate, with the last zxid and the current epoch of that candidate's
// history.
type vote struct {
	leader int64
	zxid   txn.Zxid
	epoch  int64
}

// abstention is the zxid in the vote of a server that backs no candidate.
const abstention txn.Zxid = -1

// beats reports whether v's candidate has the more recent history. The higher id breaks a tie.
func (v vote) beats(other vote) bool {
	switch {
	case v.epoch != other.epoch:
		return v.epoch > other.epoch
	case v.zxid != other.zxid:
		return v.zxid > other.zxid
	}
	return v.leader > other.leader
}

// A notification is the only message on the election port. It gives the sender's state, its
// vote, and the number of its election round.
type notification struct {
	state peerState
	vote
	round int64
}

// An implementation says whether a peer runs Apache ZooKeeper or zooid.
type implementation uint8

const (
	unknown implementation = iota
	apache
	zooid
)

func implementationOf(f features) implementation {
	if f&extended != 0 {
		return zooid
	}
	return apache
}

// A contact is what this server knows about another one from the election port.
type contact struct {
	id    int64
	addrs []string
	// link is the election connection to the other server, or nil.
	link *Link
	// software is what the other server ran when it was last heard from. It may have been
	// replaced since, so message formats depend on each connection's feature flags instead.
	software implementation
	// keeper means that the other server served Keeper's dialect when it was last heard from.
	keeper bool
	// admin is the other server's Options.Admin, or empty if it has not sent one.
	admin string
	// latest is the other server's latest notification on the present election connection, or
	// nil.
	latest *notification
	// profile is the summary of its history that the other server sent with its latest
	// notification. It is nil for Apache and for older releases of zooid.
	profile *profile.Profile
	// refuses means that the other server has said that it would not vote for this server.
	refuses bool
	// toldRefused means that this server's last notification said it would not vote for the
	// other server.
	toldRefused bool
	notifiedAt  time.Duration
	// promptedAt is when this server first sent the peer a vote that the peer must answer, or 0.
	// It is set only for a peer that runs Apache or an older zooid. Apache is quiet unless it
	// has to answer, so only silence after such a vote means that it is gone.
	promptedAt time.Duration
	// hasHistory means that the other server had data, or voted for a server with data, when it
	// was last heard from.
	hasHistory bool
	// claimedEpoch is the epoch in the other server's last vote for itself.
	claimedEpoch int64
	// failedJoins counts this server's failed tries in a row to follow the other server. In
	// each, the other server had been elected, but did not accept this one as a learner.
	failedJoins int
	// skipUntil is the time before which this server does not vote for the other server.
	skipUntil time.Duration
	// failure is the error with which the last connection to the other server ended.
	failure error
	// origins are the last two places from which election connections with this server id came,
	// the newest first.
	origins [2]origin
	// lostAsLeader means that the other server was this one's leader until this one lost it, and
	// has not been heard from since. An election does not wait for its vote.
	lostAsLeader bool
	// divergedAt is where the log of an Apache peer ended when it had txns to discard, or 0.
	// Apache may fail to truncate its log, and only a snapshot with a higher zxid makes it
	// ignore those txns for certain. The leader sends that snapshot once it has committed past
	// divergedAt.
	divergedAt txn.Zxid
	dialledAt  time.Duration
	// wantsCallBack means that the other server asked for a connection just after this server
	// had dialled it. If the dialled connection fails, this server dials again at once.
	wantsCallBack bool
	// newerMembership is a committed membership that the other server has sent, if it was newer
	// than this server's. Otherwise it is nil.
	newerMembership *quorum.Membership
	// toldVersion is the version of the membership that this server last sent on the present
	// election connection.
	toldVersion int64
}

func (n *Node) contact(id int64) *contact {
	if i := slices.IndexFunc(n.contacts, func(c *contact) bool { return c.id == id }); i >= 0 {
		return n.contacts[i]
	}
	return nil
}

func (c *contact) address() string { return strings.Join(c.addrs, "|") }

// hears reports whether c's latest notification is still current. A server that runs a recent
// zooid (c.profile is set) repeats its notification often, so its vote lapses after
// SilenceLimit. The vote of any other server stands for as long as its connection is open.
func (n *Node) hears(c *contact) bool {
	return c.latest != nil && (c.profile == nil || c.link.silence() <= n.opts.SilenceLimit)
}

// keepInTouch repeats this server's notification to c, if c runs a recent zooid (c.profile is
// set). Such a peer takes this server for dead after SilenceLimit without a message, so the
// notification is sent four times in that period.
func (n *Node) keepInTouch(c *contact) {
	if c != nil && c.profile != nil && n.clock.Awake-c.notifiedAt >= n.opts.SilenceLimit/4 {
		n.notify(c)
	}
}

// cutOff reports whether c has been silent on both ports for longer than SilenceLimit. Silence
// on the quorum port alone would prove nothing while a learner synchronizes, because that port
// then stays silent for as long as a disk write takes.
func (n *Node) cutOff(c *contact, quorumLink *Link) bool {
	return c != nil && c.profile != nil && c.link != nil && min(c.link.silence(), quorumLink.silence()) > n.opts.SilenceLimit
}

// connect dials c's election port. Of the two possible connections between two servers, only
// the one made by the higher id is kept. So a call from the lower id only asks the other to
// call back.
func (n *Node) connect(c *contact) {
	format := helloOneAddress
	if len(n.self.ElectionAddrs()) > 1 {
		format = helloManyAddresses
	}
	hello := wire.AppendLong(wire.AppendLong(nil, format), n.opts.ID)
	l := n.dial(ElectionPort, c.addrs, wire.AppendString(hello, n.self.ElectionAddr))
	c.dialledAt = n.clock.Awake
	if n.opts.ID > c.id {
		n.attach(c, l)
		return
	}
	// A peer on which SASL is optional reads eight bytes after the hello, to see whether a SASL
	// exchange follows. Send eight zeros, so that it does not wait.
	l.out = make([]byte, 8)
	l.read = func([]byte) (int, error) { return 0, errors.New("a hello was answered") }
	l.lost = func(reason error) { c.failure = reason }
	l.deadline = n.clock.Awake + n.opts.DialLimit
}

// readHello reads the first message on an incoming election connection, which names the
// caller.
func (n *Node) readHello(l *Link, p []byte) (int, error) {
	r := wire.NewReader(p)
	id, addr := r.Long(), ""
	if id == helloOneAddress || id == helloManyAddresses {
		id = r.Long()
		addr = string(r.Buf())
	}
	if r.Err() != nil {
		return 0, r.Err()
	}
	from := origin{host: l.socket.Remote(), address: addr}
	if id == n.opts.ID {
		n.warnOfDuplicateID(id, n.self.ElectionAddr+" here", from.String())
	}
	if id < 0 || id == n.opts.ID {
		return 0, fmt.Errorf("a hello from server %d", id)
	}
	c := n.contact(id)
	if c == nil {
		// The caller is not in the membership. As Apache does, answer it anyway: it may be an
		// observer that only its own zoo.cfg lists.
		if len(n.contacts) >= maxContacts {
			return 0, errors.New("too many servers")
		}
		c = &contact{id: id}
		n.contacts = append(n.contacts, c)
	}
	if _, listed := n.find(id); !listed {
		c.addrs = strings.SplitN(addr, "|", maxAddresses)
	}
	n.noteHello(c, from)
	if id > n.opts.ID {
		n.attach(c, l)
	} else {
		l.close()
		n.callBack(c)
	}
	return len(p) - len(r.Rest()), nil
}

// callBack dials a server with a lower id that has asked for a connection. It skips the call
// if this server has only just dialled that one. A second connection could overtake the
// first, and each side would then keep a different one.
func (n *Node) callBack(c *contact) {
	c.wantsCallBack = c.link != nil && n.clock.Awake-c.dialledAt < dialCrossing
	if !c.wantsCallBack {
		n.connect(c)
	}
}

// attach makes l the election connection to c, in place of any earlier one.
func (n *Node) attach(c *contact, l *Link) {
	if c.link != nil {
		c.link.close()
	}
	c.link, c.latest, c.toldVersion, l.deadline, l.limit = l, nil, 0, 0, maxNotification+4
	l.read = func(p []byte) (int, error) { return n.readNotification(c, p) }
	l.lost = func(reason error) {
		c.link, c.latest, c.failure = nil, nil, reason
		if c.wantsCallBack && n.stopping == nil {
			c.wantsCallBack = false
			n.connect(c)
		} else if _, listed := n.find(c.id); !listed {
			n.contacts = slices.DeleteFunc(slices.Clone(n.contacts), func(other *contact) bool { return other == c })
		}
		n.role.heard(c)
	}
	if _, electing := n.role.(*election); electing && n.isVoter(c.id) {
		n.notify(c)
	}
}

func (n *Node) readNotification(c *contact, p []byte) (int, error) {
	outer := wire.NewReader(p)
	r := wire.NewReader(outer.Buf())
	if outer.Err() != nil {
		return 0, outer.Err()
	}
	said := notification{state: peerState(r.Int())}
	said.leader, said.zxid, said.round, said.epoch = r.Long(), txn.Zxid(r.Long()), r.Long(), r.Long()
	if r.Err() != nil || said.state < looking || said.state > observing {
		return 0, wire.ErrMalformed
	}
	r.Int()
	if m := n.parseIfNewer(r.Buf()); m != nil {
		c.newerMembership = m
	}
	sender := readFeatures(&r)
	nextText := r.Buf()
	c.profile = nil
	if sender&profiled != 0 {
		theirs, refuses := profile.Read(&r), r.Bool()
		if r.Err() != nil {
			return 0, wire.ErrMalformed
		}
		c.profile, c.refuses = theirs, refuses
	}
	if c.admin = ""; sender&operable != 0 {
		admin := r.Buf()
		c.admin = string(admin[:min(len(admin), maxAdmin)])
	}
	if c.keeper = sender&keeper != 0; c.keeper {
		n.learnKeeperServers(r.Buf())
	}
	c.promptedAt = 0
	c.software, c.latest, c.lostAsLeader, c.wantsCallBack, c.failure = implementationOf(sender), &said, false, false, nil
	c.hasHistory = said.hasHistory()
	if c.profile != nil {
		c.hasHistory = !c.profile.HasNothing()
	}
	if said.state == looking && said.leader == c.id {
		c.claimedEpoch = said.epoch
	}
	if _, electing := n.role.(*election); electing && n.self.Observer && c.software == zooid {
		if next := n.parseIfNewer(nextText); next != nil && next.IsVoter(n.opts.ID) {
			n.pendingVoter = true
			n.updateContacts()
			n.rest(0)
		}
	}
	// If the sender is looking for a leader and this server has one already, answer it. Also
	// answer if this server has not sent it the present membership yet: the sender may have been
	// removed, and non-voters get no other notifications.
	_, electing := n.role.(*election)
	uninformed := electing && n.opts.Memberships != nil && c.toldVersion < n.members.Version
	if said.state == looking && (n.ownVote.state != looking || uninformed) {
		n.notify(c)
	}
	n.role.heard(c)
	return len(p) - len(outer.Rest()), nil
}

// notify sends c this server's notification, if there is a connection. zooid's additions
// follow Apache's fields, where Apache ignores them.
func (n *Node) notify(c *contact) {
	if c.link == nil {
		return
	}
	const format int32 = 2
	s := &n.ownVote
	e, electing := n.role.(*election)
	c.toldVersion, c.notifiedAt, c.toldRefused = n.members.Version, n.clock.Awake, electing && e.refuses(c)
	if electing && c.promptedAt == 0 && e.mustAnswer(c) {
		c.promptedAt = n.clock.Awake
	}
	b, mark := wire.BeginFrame(c.link.out)
	b = wire.AppendLong(wire.AppendLong(wire.AppendInt(b, s.state), s.leader), s.zxid)
	b = wire.AppendInt(wire.AppendLong(wire.AppendLong(b, s.round), s.epoch), format)
	var next []byte
	if n.next != nil {
		next = []byte(n.next.Text())
	}
	own := n.integrity.Profile()
	b = wire.AppendBuf(appendFeatures(wire.AppendBuf(b, n.text), n.ownFeatures()), next)
	b = wire.AppendString(wire.AppendBool(own.Append(b), c.toldRefused), n.opts.Admin)
	if n.opts.Keeper {
		b = wire.AppendBuf(b, n.appendKeeperServers([]byte{}))
	}
	c.link.out = wire.EndFrame(b, mark)
}

// announce updates the epoch in this server's vote once that epoch has begun, as Apache does.
// It then tells the servers that are still looking for a leader, so that they can join.
func (n *Node) announce(epoch int64) {
	n.ownVote.epoch = epoch
	for _, c := range n.contacts {
		if c.latest != nil && c.latest.state == looking {
			n.notify(c)
		}
	}
}

// hasNewerThan reports whether c knows of a later committed membership than m.
func (c *contact) hasNewerThan(m *quorum.Membership) bool {
	return c.newerMembership != nil && c.newerMembership.Version > m.Version
}

// anyMember reports whether the callback `is` returns true for any other server of the
// committed or the proposed membership.
func (n *Node) anyMember(is func(*contact) bool) bool {
	return slices.ContainsFunc(n.contacts, func(c *contact) bool {
		_, listed := n.find(c.id)
		return listed && is(c)
	})
}
