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

// registrations holds the session of each ephemeral in an application's registries, by path.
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

// registrations asks ZooKeeper itself, and waits until there is at least one.
func (d *deployment) registrations(t *testing.T) (found registrations) {
	t.Helper()
	// A node can go between the listing and its own read.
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

// outlastASession abandons a new session and waits until it has expired. By then, so
// has any session of a member that the ensemble no longer hears from.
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
