//go:build ecosystem

package applications

import (
	"errors"
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// registrations holds the ephemeral znodes with which the members of an application announce
// themselves. It maps the path of each to the id of the session that owns it.
type registrations map[string]int64

func (r registrations) lostASession(now registrations) bool {
	alive := slices.Collect(maps.Values(now))
	for _, session := range r {
		if !slices.Contains(alive, session) {
			return true
		}
	}
	return false
}

// registrations reads the application's ephemeral znodes directly from the ensemble. It
// waits until there is at least one.
func (d *deployment) registrations(t *testing.T) (found registrations) {
	t.Helper()
	// Retry, because a znode can be deleted between the listing of its parent and the read
	// of the znode.
	harness.Check(t, d.retry(t.Context(), func() (err error) {
		found, err = readRegistrations(d.leader(t), d.app.registries)
		if err == nil && len(found) == 0 {
			return errors.New("no member has an ephemeral")
		}
		return err
	}))
	return found
}

func readRegistrations(s *cluster.Server, registries []string) (registrations, error) {
	conn, err := s.Connect(rawclient.NewSession(sessionTimeout))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	found := registrations{}
	for _, registry := range registries {
		listing, err := cluster.Succeed(conn, rawclient.GetChildren(registry, false))
		if err != nil {
			return nil, err
		}
		for _, name := range listing[0].Names() {
			child := path.Join(registry, name)
			node, err := cluster.Succeed(conn, rawclient.GetData(child, false))
			if err != nil {
				return nil, err
			}
			if session := node[0].Stat().EphemeralOwner; session != 0 {
				found[child] = session
			}
		}
	}
	_, err = cluster.Succeed(conn, rawclient.CloseSession())
	return found, err
}

// outlastASession opens a session, abandons it, and waits until it has expired. By then,
// the session of any member that had lost contact with the ensemble has expired too.
func (d *deployment) outlastASession(t *testing.T) {
	t.Helper()
	const marker = "/abandoned"
	conn, err := d.leader(t).Connect(rawclient.NewSession(sessionTimeout))
	harness.Check(t, err)
	_, err = cluster.Succeed(conn, rawclient.Create(marker, nil, wire.Ephemeral))
	conn.Close()
	harness.Check(t, err)
	harness.Check(t, d.retry(t.Context(), func() error {
		found, err := readRegistrations(d.leader(t), []string{path.Dir(marker)})
		if _, alive := found[marker]; alive {
			return errors.New("an abandoned session has not expired")
		}
		return err
	}))
}
