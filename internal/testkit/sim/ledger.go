package sim

import (
	"bytes"
	"slices"
	"sort"

	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A record is a txn that some server has appended to its history.
type record struct {
	txn.Txn
	payload []byte
	// prev is the zxid of the txn before this one in that history.
	prev      txn.Zxid
	committed bool
	// digest is the digest that every tree must have after this txn. It is 0 until some server
	// has served such a tree.
	digest uint64
}

// A version is one state of a node. The txn in the field zxid produced that state, which lasts
// until the node's next change.
type version struct {
	zxid    txn.Zxid
	exists  bool
	data    []byte
	version int32
	owner   int64
}

// The ledger is the checker's copy of the committed history. A txn counts as committed once
// any server serves a tree that includes it. From then on, every server and every reply must
// agree with that txn.
//
// The ledger has its own model of the nodes. The model shares no code with package tree, so a
// bug there cannot hide itself.
type ledger struct {
	world *World
	// The map `records` holds every txn that any server has appended, whether or not it has
	// committed.
	records map[txn.Zxid]*record
	// tip is the last committed txn.
	tip txn.Zxid
	// The field `nodes` maps each node's path to all versions of that node, oldest first.
	nodes map[string][]version
	// The map `sessions` has a key for every session that was ever created. The value is true
	// while the session is alive.
	sessions map[int64]bool
	// owners maps each session id to the client that got the session.
	owners map[int64]*Client
	// membership is the text of the membership from the last committed reconfig, or "".
	membership string
	// reconfigs counts the committed reconfigs.
	reconfigs int
}

func newLedger(w *World) ledger {
	return ledger{
		world: w, records: map[txn.Zxid]*record{0: {committed: true}},
		nodes: map[string][]version{}, sessions: map[int64]bool{}, owners: map[int64]*Client{},
	}
}

// Tip returns the last zxid that any server has served.
func (l *ledger) Tip() txn.Zxid { return l.tip }

// Alive reports whether a session has been created and has not ended.
func (l *ledger) Alive(session int64) bool { return l.sessions[session] }

// appended is called when a server adds a txn to its log. The argument prev is the zxid of the
// previous txn in that log. appended records the txn, and checks that no zxid is used for two
// different txns.
func (l *ledger) appended(prev txn.Zxid, payload []byte) {
	if l.world.unchecked {
		return
	}
	z := txn.ZxidOf(payload)
	old := l.records[z]
	// A standalone server may reuse the zxid of a txn that it lost in a crash before serving it.
	// In every other case, a known zxid must mean the same txn.
	if old != nil && (old.committed || len(l.world.members) > 0) {
		if old.prev != prev || !bytes.Equal(old.payload, payload) {
			l.world.violate("there are two txns %v, after %v and after %v", z, old.prev, prev)
		}
		return
	}
	r := &record{payload: payload, prev: prev}
	if err := r.Decode(payload); err != nil {
		l.world.violate("%w", err)
	}
	l.records[z] = r
}

// checkServed checks the tree from which s is serving clients. If the tree includes txns that
// no server has served before, checkServed marks them as committed in the ledger. Those txns
// must continue the committed history.
func (l *ledger) checkServed(s *Server, t *tree.Tree) {
	r := l.records[t.Zxid()]
	if r == nil {
		l.world.violate("s%d serves %v, which no leader proposed", s.ID, t.Zxid())
	}
	if !r.committed {
		var newlyCommitted []*record
		at := r
		for ; !at.committed; at = l.records[at.prev] {
			newlyCommitted = append(newlyCommitted, at)
		}
		if at.Zxid != l.tip {
			l.world.violate("s%d serves %v, which leaves out the committed txns after %v", s.ID, r.Zxid, at.Zxid)
		}
		for _, r := range slices.Backward(newlyCommitted) {
			l.commit(r)
		}
		l.compareWithModel(s, t)
	}
	if s.wrongTreeAllowed {
		return
	}
	if r.digest == 0 {
		r.digest = t.Digest()
	}
	if r.digest != t.Digest() || r.HasDigest && r.Digest != r.digest {
		l.world.violate("s%d has another tree at %v than others", s.ID, r.Zxid)
	}
}

// compareWithModel checks the nodes and sessions of t against the model. t must be at the last
// committed txn.
func (l *ledger) compareWithModel(s *Server, t *tree.Tree) {
	for path, versions := range l.nodes {
		want, n := versions[len(versions)-1], t.Lookup([]byte(path))
		if !s.wrongTreeAllowed && ((n != 0) != want.exists || n != 0 && !bytes.Equal(t.Data(n), want.data)) {
			l.world.violate("s%d has the wrong %s at %v", s.ID, path, l.tip)
		}
	}
	for session, alive := range l.sessions {
		if _, has := t.Session(session); has != alive {
			l.world.violate("s%d has the session %#x at %v: %v", s.ID, session, l.tip, has)
		}
	}
}

// nodeAt returns the state of a node as of txn z. The result `next` is the zxid of the node's
// first change after z, or 0 if there is none.
func (l *ledger) nodeAt(path string, z txn.Zxid) (v version, next txn.Zxid) {
	versions := l.nodes[path]
	i := sort.Search(len(versions), func(i int) bool { return versions[i].zxid > z })
	if i > 0 {
		v = versions[i-1]
	}
	if i < len(versions) {
		next = versions[i].zxid
	}
	return v, next
}

// nextChange returns the first txn after z that fires a watch on path, and the type of the
// event. The zxid is 0 if there is no such txn. A watch on the root is a child watch.
func (l *ledger) nextChange(path string, z txn.Zxid) (first txn.Zxid, kind wire.EventType) {
	if path == root {
		for child := range l.nodes {
			if !isTopLevel(child) {
				continue
			}
			next, kind := l.nextChange(child, z)
			for kind == wire.NodeDataChanged {
				next, kind = l.nextChange(child, next)
			}
			if next != 0 && (first == 0 || next < first) {
				first = next
			}
		}
		return first, wire.NodeChildrenChanged
	}
	before, next := l.nodeAt(path, z)
	switch after, _ := l.nodeAt(path, next); {
	case next == 0:
		return 0, 0
	case !before.exists:
		return next, wire.NodeCreated
	case !after.exists:
		return next, wire.NodeDeleted
	}
	return next, wire.NodeDataChanged
}

// commit makes r the last committed txn, checks it against its request, and applies it to the
// model.
func (l *ledger) commit(r *record) {
	r.committed, l.tip = true, r.Zxid
	client := l.owners[r.Session]
	if call := client.findWrite(r.Session, r.Cxid); call != nil && !prepare.IsResume(&r.Txn) {
		l.checkCommit(call, r)
	} else if r.Type == wire.OpCloseSession && client != nil {
		client.checkExpiry(r.Session)
	}
	if r.Failed() {
		return
	}
	for _, c := range r.Changes {
		l.applyChange(r, &c)
	}
}

// checkCommit checks the txn r against the call that caused it. The call must commit only
// once, and only after the previous write on its connection. It must not commit once its
// session has resumed on another connection. Its result must be the one that the model
// predicts.
func (l *ledger) checkCommit(call *Call, r *record) {
	switch {
	case call.committed != 0:
		l.world.violate("%v committed twice: as %v and %v", call, call.committed, r.Zxid)
	case call.Answered:
		l.world.violate("%v committed as %v, after it was refused", call, r.Zxid)
	case r.Type == wire.OpError && r.Changes[0].Code == wire.SessionMoved, r.Type == wire.OpCloseSession:
	case call.before != nil && call.before.committed == 0:
		l.world.violate("%v committed as %v, without %v before it", call, r.Zxid, call.before)
	case call.connection.superseded && l.sessions[r.Session]:
		l.world.violate("%v committed as %v, after its session had resumed elsewhere", call, r.Zxid)
	case l.expectedCode(call, r.Session) != codeOf(r):
		l.world.violate("%v committed as %v with code %d, not %d", call, r.Zxid, codeOf(r), l.expectedCode(call, r.Session))
	case !r.Failed():
		l.checkEffects(call, r)
	}
	call.committed = r.Zxid
}

// codeOf returns the first error code in a txn, or OK.
func codeOf(r *record) wire.Code {
	for _, c := range r.Changes {
		if c.Type == wire.OpError {
			return c.Code
		}
	}
	return wire.OK
}

// expectedCode returns the code that the model predicts for a call that commits next. It
// judges each write of a multi separately, which is correct because each write changes a
// different subtree.
func (l *ledger) expectedCode(call *Call, session int64) wire.Code {
	for _, w := range call.writes {
		if !l.sessions[session] {
			return wire.SessionExpired
		}
		if code, _ := l.predict(&w); code != wire.OK {
			return code
		}
	}
	return wire.OK
}

// applyChange applies one change of the committed txn r to the model.
func (l *ledger) applyChange(r *record, c *txn.Change) {
	path := string(c.Path)
	v, _ := l.nodeAt(path, r.Zxid)
	switch {
	case c.Type == wire.OpCreateSession:
		l.sessions[r.Session] = true
		return
	case c.Type == wire.OpCloseSession:
		l.sessions[r.Session] = false
		for path, versions := range l.nodes {
			if versions[len(versions)-1].owner == r.Session {
				l.nodes[path] = append(versions, version{zxid: r.Zxid})
			}
		}
		return
	case c.Type == wire.OpReconfig:
		l.membership = string(c.Data)
		l.reconfigs++
		return
	case c.Type.IsCreate():
		v = version{exists: true, data: c.Data}
		if c.Ephemeral {
			v.owner = r.Session
		}
	case c.Type == wire.OpSetData:
		v.data, v.version = c.Data, v.version+1
	case c.Type == wire.OpDelete:
		v = version{}
	default:
		return
	}
	if v.owner != 0 && !l.sessions[v.owner] {
		l.world.violate("%v leaves %s to the session %#x, which has ended", r.Zxid, path, v.owner)
	}
	v.zxid = r.Zxid
	l.nodes[path] = append(l.nodes[path], v)
}

// rewind makes the ledger forget every txn after z. It is for scenarios in which a quorum loses
// those txns from its disks in a way that no server can detect. It also stops all clients for
// good, because they may have seen the lost txns.
func (l *ledger) rewind(z txn.Zxid) {
	for _, c := range l.world.Clients {
		c.Vanish()
	}
	var kept []*record
	for r := l.records[z]; r.Zxid != 0; r = l.records[r.prev] {
		kept = append(kept, r)
	}
	*l = newLedger(l.world)
	for _, r := range slices.Backward(kept) {
		l.records[r.Zxid] = r
		l.commit(r)
	}
}
