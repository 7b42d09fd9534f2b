package server

import (
	"slices"

	"github.com/zooid/zooid/internal/core/quorum"
)

// reconfigured passes this server's entry in a new membership to the goroutine that manages the
// listeners, replacing any entry that is still queued. It must be called in the event loop.
func (s *server) reconfigured(self quorum.Member) {
	select {
	case <-s.newSelf:
	default:
	}
	s.newSelf <- self
}

// saveMembership stores the committed membership, and also the proposed membership `next` unless
// that is nil.
func (s *server) saveMembership(self quorum.Member, members, next *quorum.Membership) error {
	s.noteMembers(members, next)
	warn := func(err error) { s.log.Warn("cannot rewrite zoo.cfg", "error", err) }
	return s.files.retry(func() error { return s.cfg.Reconfig.Save(self, members, next, warn) })
}

// noteMembers stores in s.members the servers of the committed membership and of the proposed
// one, `next`, which may be nil.
func (s *server) noteMembers(members, next *quorum.Membership) {
	all := members.Members
	if next != nil {
		all = slices.Concat(all, next.Members)
	}
	s.members.Store(&all)
}
