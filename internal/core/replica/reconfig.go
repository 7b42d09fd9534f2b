package replica

import (
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// reconfig returns the txn that answers a request to change the membership.
func (l *leadership) reconfig(at prepare.Stamp, req *wire.Request, code wire.Code) []byte {
	var text string
	if code == wire.OK {
		text, code = l.nextMembership(int64(at.Zxid), req.Body)
	}
	return l.preparer.Reconfig(at, req, text, code)
}

// nextMembership checks a reconfig request, and returns the text of the membership that it
// asks for. The checks are in Apache's order, so that a request with several faults gets the
// same error code.
func (l *leadership) nextMembership(version int64, body []byte) (string, wire.Code) {
	// maxChange limits the size of the request and the present membership together. A membership
	// travels in every election message, so it has to stay small.
	const maxChange = 32 << 10
	r := wire.NewReader(body)
	change := config.Change{Joining: string(r.Buf()), Leaving: string(r.Buf()), NewMembers: r.Buf()}
	members, changing := l.node.Membership()
	switch from := r.Long(); {
	case len(l.cfg.Members) == 0:
		return "", wire.Unimplemented
	case changing:
		return "", wire.ReconfigInProgress
	case from != -1 && from != members.Version:
		return "", wire.BadVersion
	case len(body)+len(members.Text()) > maxChange:
		return "", wire.BadArguments
	}
	next, err := change.Apply(members, version, l.cfg)
	if err != nil {
		l.warn("refused a reconfig", "because", err.Error())
		return "", wire.BadArguments
	}
	if !l.node.CanActivate(next) {
		return "", wire.NewConfigNoQuorum
	}
	return next.Text(), wire.OK
}

// membershipStore lets Zab parse and store memberships. It implements zab.MembershipStore.
type membershipStore struct{ r *Replica }

func (membershipStore) Parse(text []byte) (*quorum.Membership, int64, error) {
	m, err := config.ParseMembership(string(text))
	if err != nil {
		return nil, config.VersionOf(string(text)), err
	}
	return m, m.Version, nil
}

// Applied reads the znode /zookeeper/config, which each reconfig txn sets.
func (s membershipStore) Applied() []byte {
	t := s.r.history.Tree()
	if node := t.Lookup([]byte(tree.ConfigPath)); node != 0 {
		return t.Data(node)
	}
	return nil
}

func (s membershipStore) Save(self quorum.Member, committed, proposed *quorum.Membership, done func()) {
	s.r.history.Log.InOrder(func() error { return s.r.env.SaveMembership(self, committed, proposed) }, done)
}

func (s membershipStore) Changed(self quorum.Member) { s.r.env.Reconfigured(self) }

func (s membershipStore) Fail(err error) {
	s.r.history.Log.InOrder(func() error { return err }, func() {})
}
