package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// In a storm, the next fault often hides how an accident was handled. So some runs
// end with one accident to a healthy ensemble, where the right outcome is known.

// mishap picks one such ending.
func (s *storm) mishap() {
	leader, v := s.Leader(), s.Servers[s.rng.IntN(s.opts.Voters)]
	if v == leader || v.wasFull {
		return
	}
	// An earlier victim may have damage that shows only at its next start.
	if slices.ContainsFunc(s.Servers, func(other *Server) bool { return other.harmed }) {
		return
	}
	v.harmed = true
	// The clients stay away, so that nothing is open when the accident comes.
	for _, c := range s.Clients {
		c.idle = true
	}
	s.Run(SilenceLimit / 3)
	s.accidents++
	switch s.rng.IntN(5) {
	case 0:
		s.meetStranger(leader, v)
	case 1:
		s.corruptTree(v)
	case 2:
		s.outvote(leader, v)
		return
	default:
		s.forget(v)
	}
	s.recover()
}

// forget damages v. If it has lost txns, it must not complete a quorum while a voter is missing.
func (s *storm) forget(v *Server) {
	v.shutDown()
	s.damage(v)
	if v.Start(); s.oneIn(2) && v.Running() {
		v.restart()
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

// meetStranger gives v another history. It must stay out, keep its files, and disturb nobody.
func (s *storm) meetStranger(leader, v *Server) {
	v.shutDown()
	if s.oneIn(3) && len(s.opts.Plain) == 0 {
		s.trace("raise both epochs of s%d", v.ID)
		epoch := fmt.Append(nil, leader.Status().Zxid.Epoch()+1+s.rng.Int64N(3))
		v.setEpoch("acceptedEpoch", epoch)
		v.setEpoch("currentEpoch", epoch)
	} else if !s.estrange(v) {
		return
	}
	v.Start() // It may purge, which is no doing of the leader's.
	files, elections := v.historyFiles(), leader.Status().Zab.Elections
	if !s.Until(outage*SilenceLimit, func() bool { return v.Status().Zab.StaysOut }) {
		s.violate("s%d has another history, and does not say that it stays out", v.ID)
	}
	s.Run(moment)
	if v.restart(); !v.Status().Zab.StaysOut {
		s.violate("s%d has forgotten that it stays out", v.ID)
	}
	s.Run(moment)
	if leader.Status().Zab.Elections != elections || !maps.Equal(files, v.historyFiles()) {
		s.violate("s%d has another history, and has displaced the leader or changed its files", v.ID)
	}
	if s.oneIn(2) {
		leader.restart()
		s.Run(SilenceLimit)
	}
}

// corruptTree changes v's tree where no client looks. Its tree must be replaced,
// and until a quorum can judge, v must not help to commit.
func (s *storm) corruptTree(v *Server) {
	if len(s.opts.Plain) > 0 || !v.serving() {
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
	v.Excuse(true)
	v.Tree().Apply(&txn.Txn{
		Header:  txn.Header{Zxid: v.Tree().Zxid(), Type: wire.OpSetData},
		Changes: []txn.Change{{Type: wire.OpSetData, Path: []byte("/zookeeper"), Data: []byte("wrong"), Version: 1}},
	}, nil)
	s.Run(SilenceLimit / 2)
	if needed {
		tip := s.tip
		s.NewClient(s.Leader(), SessionTimeout)
		if s.Run(SilenceLimit); s.tip != tip {
			s.violate("s%d has another tree, and has helped to commit %v", v.ID, s.tip)
		}
	}
	s.await("a wrong tree is not found", s.Servers, func() bool { return v.serving() && v.Tree().Digest() == s.records[v.Tree().Zxid()].digest })
	v.Excuse(false)
}

// outvote has the least quorum commit writes, rolls v back, and lets v form a quorum
// with those that missed them. The leader must then stay out, and the writes survive.
func (s *storm) outvote(leader, v *Server) {
	copied := v.copyDisk()
	others := slices.DeleteFunc(slices.Clone(s.Servers[:s.opts.Voters]), func(other *Server) bool { return other == v || other == leader })
	witnesses, lagging := append([]*Server{leader}, others[:s.opts.Voters/2-1]...), others[s.opts.Voters/2-1:]
	if s.opts.Voters%2 == 0 || len(s.opts.Plain) > 0 {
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
		files[path] = strings.TrimRight(string(s.read(path)), "\x00")
	}
	return files
}

// overrule stops every server and rescues any one. All must then serve its tree.
func (s *storm) overrule() {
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
		s.after(s.about(0, SilenceLimit), v.Start)
	}
	if !s.Until(recovery, func() bool {
		return !slices.ContainsFunc(s.Servers, func(v *Server) bool { return !v.serving() || v.Tree().Digest() != want })
	}) {
		s.violate("the servers do not take the tree that s%d was rescued with", chosen.ID)
	}
}
