package server

import (
	"slices"

	"github.com/zooid/zooid/internal/core/quorum"
)

// reconfigured takes this server's new line, in a turn of the loop.
func (s *server) reconfigured(self quorum.Member) {
	select {
	case <-s.lines:
	default:
	}
	s.lines <- self
}

func (s *server) saveMembership(self quorum.Member, members, next *quorum.Membership) error {
	s.noteMembers(members, next)
	warn := func(err error) { s.log.Warn("cannot rewrite zoo.cfg", "error", err) }
	return s.files.retry(func() error { return s.cfg.Reconfig.Save(self, members, next, warn) })
}

func (s *server) noteMembers(members, next *quorum.Membership) {
	all := members.Members
	if next != nil {
		all = slices.Concat(all, next.Members)
	}
	s.members.Store(&all)
}
