package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file has the tests with which a random run may end. While faults are being injected, the
// next fault often hides how the servers handled an accident. So each of these tests starts
// from a healthy ensemble, and applies a single change whose correct outcome is known: an
// accident (harm to one server's data) or a run of zooid rescue.

// oneAccident damages or replaces the data of one random voter, and checks how the ensemble
// handles that. It does nothing if the chosen voter is the leader, or has had a full disk.
func (s *storm) oneAccident() {
	leader, v := s.Leader(), s.Servers[s.rng.IntN(s.opts.Voters)]
	if v == leader || v.wasFull {
		return
	}
	// Skip the test if any server may already have had its data harmed in this run. Such damage
	// may show only at that server's next start, and the test would then have two harmed servers
	// instead of one.
	if slices.ContainsFunc(s.Servers, func(other *Server) bool { return other.accidentProne }) {
		return
	}
	v.accidentProne = true
	// Let the clients go quiet, so that no txn is in flight when the server's data is harmed.
	for _, c := range s.Clients {
		c.idle = true
	}
	s.Run(SilenceLimit / 3)
	s.accidents++
	switch s.rng.IntN(5) {
	case 0:
		s.joinWithForeignHistory(leader, v)
	case 1:
		s.corruptTree(v)
	case 2:
		s.rollBackQuorum(leader, v)
		return
	default:
		s.loseData(v)
	}
	s.recoverAll()
}

// loseData damages v's files and starts v again. If v has lost its whole history, loseData
// usually also stops so many voters that the others need v for a quorum. It then checks that
// they elect no leader.
func (s *storm) loseData(v *Server) {
	v.shutDown()
	s.damage(v)
	v.Start()
	if s.oneIn(2) && v.Running() {
		v.powerCycle()
	}
	lostAll := v.Running() && v.Tree().Zxid() == 0 && s.tip > 0
	if !lostAll || s.oneIn(3) {
		return
	}
	v.Kill()
	voters := slices.DeleteFunc(slices.Clone(s.Servers[:s.opts.Voters]), func(other *Server) bool { return other == v })
	s.rng.Shuffle(len(voters), func(i, j int) { voters[i], voters[j] = voters[j], voters[i] })
	for _, other := range voters[s.opts.Voters/2:] {
		other.Kill()
	}
	s.await("a leader serves without a quorum", nil, func() bool { return s.Leader() == nil })
	v.Start()
	if s.Until(3*SilenceLimit, func() bool { return s.Leader() != nil }) {
		s.violate("s%d has forgotten txns, and has made a quorum", v.ID)
	}
}

// joinWithForeignHistory starts v with a history that the other servers do not share, or with
// epochs that the ensemble has not reached. It checks that v refuses to join the ensemble, even
// after a restart. It also checks that v keeps its files and causes no election.
func (s *storm) joinWithForeignHistory(leader, v *Server) {
	v.shutDown()
	if s.oneIn(3) && len(s.opts.AsApache) == 0 {
		s.trace("raise both epochs of s%d", v.ID)
		epoch := fmt.Append(nil, leader.Status().Zxid.Epoch()+1+s.rng.Int64N(3))
		v.setEpoch("acceptedEpoch", epoch)
		v.setEpoch("currentEpoch", epoch)
	} else if !s.giveForeignHistory(v) {
		return
	}
	// Record the files only after the start, because a start may purge old ones.
	v.Start()
	files, elections := v.historyFiles(), leader.Status().Zab.Elections
	if !s.Until(maxOutage*SilenceLimit, func() bool { return v.Status().Zab.StaysOut }) {
		s.violate("s%d has another history, and does not say that it stays out", v.ID)
	}
	s.Run(moment)
	v.powerCycle()
	if !v.Status().Zab.StaysOut {
		s.violate("s%d has forgotten that it stays out", v.ID)
	}
	s.Run(moment)
	if leader.Status().Zab.Elections != elections || !maps.Equal(files, v.historyFiles()) {
		s.violate("s%d has another history, and has displaced the leader or changed its files", v.ID)
	}
	if s.oneIn(2) {
		leader.powerCycle()
		s.Run(SilenceLimit)
	}
}

// corruptTree corrupts v's tree in memory, at a node that no client reads, and checks that v
// gets a correct tree again. Half of the time it first kills so many voters that the others
// need v for a quorum. In that case, no txn may commit until the killed voters are back.
func (s *storm) corruptTree(v *Server) {
	if len(s.opts.AsApache) > 0 || !v.serving() {
		return
	}
	s.trace("corrupt the tree of s%d", v.ID)
	spare := slices.DeleteFunc(slices.Clone(s.Servers[:s.opts.Voters]), func(other *Server) bool { return other == v || other == s.Leader() })
	needed := s.oneIn(2)
	if needed {
		for _, other := range spare[s.opts.Voters/2-1:] {
			other.Kill()
		}
	}
	v.AllowWrongTree(true)
	v.Tree().Apply(&txn.Txn{
		Header:  txn.Header{Zxid: v.Tree().Zxid(), Type: wire.OpSetData},
		Changes: []txn.Change{{Type: wire.OpSetData, Path: []byte("/zookeeper"), Data: []byte("wrong"), Version: 1}},
	}, nil)
	s.Run(SilenceLimit / 2)
	if needed {
		tip := s.tip
		s.NewClient(s.Leader(), SessionTimeout)
		s.Run(SilenceLimit)
		if s.tip != tip {
			s.violate("s%d has another tree, and has helped to commit %v", v.ID, s.tip)
		}
	}
	s.await("a wrong tree is not found", s.Servers, func() bool { return v.serving() && v.Tree().Digest() == s.records[v.Tree().Zxid()].digest })
	v.AllowWrongTree(false)
}

// rollBackQuorum commits writes on a bare majority that includes v, and then replaces v's disk
// with a copy from before the writes. Next, v and the voters that missed the writes elect a
// new leader. The old leader is then restarted, and must refuse to join them. The writes must
// still be on some server's disk.
func (s *storm) rollBackQuorum(leader, v *Server) {
	copied := v.copyDisk()
	others := slices.DeleteFunc(slices.Clone(s.Servers[:s.opts.Voters]), func(other *Server) bool { return other == v || other == leader })
	witnesses, lagging := append([]*Server{leader}, others[:s.opts.Voters/2-1]...), others[s.opts.Voters/2-1:]
	if s.opts.Voters%2 == 0 || len(s.opts.AsApache) > 0 {
		return
	}
	for _, other := range lagging {
		other.Kill()
	}
	s.awaitWrite(s.NewClient(leader, SessionTimeout), nil)
	s.Run(3 * moment)
	s.stopChecking()
	for _, each := range s.Servers {
		each.shutDown()
	}
	s.trace("roll back s%d", v.ID)
	v.mount(copied)
	s.await("the lagging servers do not serve", append(lagging, v), func() bool { return s.Leader() != nil })
	for _, witness := range witnesses {
		witness.Start()
	}
	s.await("a server has given up a committed txn", nil, func() bool { return leader.Status().Zab.StaysOut })
	s.Run(SilenceLimit)
	s.checkSurvival()
}

// historyFiles returns the contents of a server's snapshots and logs, by path.
func (s *Server) historyFiles() map[string]string {
	files := map[string]string{}
	for _, path := range slices.Concat(s.files("log."), s.files("snapshot.")) {
		files[path] = strings.TrimRight(string(s.readFile(path)), "\x00")
	}
	return files
}

// rescueOne stops every server, and runs zooid rescue on a random voter. It wipes some of the
// other servers, restarts them all, and checks that every server then serves the rescued
// voter's tree.
func (s *storm) rescueOne() {
	s.stopChecking()
	chosen := s.Servers[s.rng.IntN(s.opts.Voters)]
	for _, v := range s.Servers {
		v.shutDown()
	}
	if chosen.rescue(s.tip.Epoch()+10_000) != nil {
		return
	}
	s.trace("rescue s%d", chosen.ID)
	chosen.Start()
	want := chosen.Tree().Digest()
	for _, v := range s.Servers {
		if v != chosen && s.oneIn(4) {
			v.wipe()
		}
		s.after(s.between(0, SilenceLimit), v.Start)
	}
	if !s.Until(recoveryLimit, func() bool {
		return !slices.ContainsFunc(s.Servers, func(v *Server) bool { return !v.serving() || v.Tree().Digest() != want })
	}) {
		s.violate("the servers do not take the tree that s%d was rescued with", chosen.ID)
	}
}
