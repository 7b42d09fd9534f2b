package zab_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// member returns a server's line. Its host is its id, which is how the fake network finds it.
func member(id int64, observer bool) quorum.Member {
	return quorum.Member{ID: id, QuorumAddr: fmt.Sprint(id, ":2888"), ElectionAddr: fmt.Sprint(id, ":3888"), Observer: observer}
}

// membershipOf returns the membership with the given voters, such as "1 2 3".
func membershipOf(voters string, version txn.Zxid) *quorum.Membership {
	m := &quorum.Membership{Version: int64(version)}
	for id := range strings.FieldsSeq(voters) {
		m.Members = append(m.Members, member(number(id), false))
	}
	return m
}

func describeMembership(m *quorum.Membership) string {
	if m == nil {
		return "none"
	}
	var voters []int64
	for _, member := range m.Members {
		if !member.Observer {
			voters = append(voters, member.ID)
		}
	}
	return fmt.Sprintf("%v@%v", voters, txn.Zxid(m.Version))
}

// membershipStore implements zab.MembershipStore.
type membershipStore struct{ *process }

func (membershipStore) Parse(text []byte) (*quorum.Membership, int64, error) {
	m := &quorum.Membership{}
	for line := range strings.SplitSeq(string(text), "\n") {
		var id int64
		if _, err := fmt.Sscanf(line, "server.%d=", &id); err == nil {
			m.Members = append(m.Members, member(id, strings.HasSuffix(line, ":observer")))
		} else if _, err := fmt.Sscanf(line, "version=%x", &m.Version); err != nil {
			return nil, 0, err
		}
	}
	return m, m.Version, nil
}

func (s membershipStore) Applied() []byte {
	for _, payload := range slices.Backward(s.log.upTo(s.applied)) {
		if x := decodeTxn(payload); x.Type == wire.OpReconfig {
			return x.Changes[0].Data
		}
	}
	return nil
}

func (s membershipStore) Save(_ quorum.Member, committed, proposed *quorum.Membership, done func()) {
	s.enqueue(func() string {
		s.files.members, s.files.proposed = committed, proposed
		return fmt.Sprintf("voters=%s proposed=%s", describeMembership(committed), describeMembership(proposed))
	}, done)
}

func (s membershipStore) Changed(quorum.Member) {
	members, _ := s.node.Membership()
	s.printf("voters are %s", describeMembership(members))
}

func (s membershipStore) Fail(err error) { failf("server %d: %v", s.id, err) }
