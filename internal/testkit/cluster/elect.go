package cluster

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// Elect makes the given voter the leader, without restarting any process. It needs
// Options.Proxied, and every server must be running. As a side effect, it changes the data of
// the znode "/".
func (c *Cluster) Elect(wanted *Server) error {
	const tries = 5
	var last error
	for try := 0; ; try++ {
		leader, err := c.AwaitLeader()
		if err != nil || leader == wanted {
			return err
		}
		if try == tries {
			return errors.Join(fmt.Errorf("%v did not come to lead in %d tries", wanted, tries), last)
		}
		last = c.makeMostRecent(wanted, leader)
	}
}

// makeMostRecent makes one attempt to get the server `wanted` elected. It has the leader send
// one more txn, which no other voter receives. It then isolates the leader and enough other
// voters to leave a bare majority. The server `wanted` has the longest history in that
// majority, so it wins unless another election interferes.
func (c *Cluster) makeMostRecent(wanted, leader *Server) error {
	conn, err := rawclient.Dial(leader.Addr(), rawclient.NewSession(2*time.Minute))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer c.Network.Heal()
	rivals := slices.DeleteFunc(c.VotersBut(leader), func(s *Server) bool { return s == wanted })
	for _, s := range rivals {
		c.Network.Cut(leader, s)
	}
	mark := rand.Text()
	if err := conn.Send(rawclient.SetData("/", []byte(mark), rawclient.AnyVersion)); err != nil {
		return err
	}
	if err := Await("the favourite is ahead", func() bool { return wanted.Logged(mark) || !leader.Leads() }); err != nil {
		return err
	}
	spared := len(c.opts.Voters) / 2
	for _, s := range slices.Concat(rivals[spared:], []*Server{leader}) {
		c.Isolate(s)
	}
	majority := append(rivals[:spared], wanted)
	return Await("the majority elects", func() bool {
		return !leader.Leads() && slices.ContainsFunc(majority, (*Server).Leads)
	})
}

// Isolate cuts s off from all other servers until Network.Heal. Both sides see their
// connections close, and data in transit is lost.
func (c *Cluster) Isolate(s *Server) {
	others := slices.DeleteFunc(slices.Clone(c.Servers), func(o *Server) bool { return o == s })
	c.Network.Split([]*Server{s}, others)
	for _, o := range others {
		c.Network.HangUp(s, o)
		c.Network.HangUp(o, s)
	}
}

// Leads reports whether s says that it is the leader.
func (s *Server) Leads() bool {
	status, err := s.Status()
	return err == nil && status.Mode == Leader
}

// Serves reports whether s says, in its answer to srvr, that it is serving clients.
func (s *Server) Serves() bool {
	_, err := s.Status()
	return err == nil
}

// Logged reports whether text is in one of the server's txn logs.
func (s *Server) Logged(text string) bool {
	return slices.ContainsFunc(s.Files("log.*"), func(path string) bool {
		log, _ := os.ReadFile(path) // A log that was just deleted holds nothing.
		return bytes.Contains(log, []byte(text))
	})
}

// Voter returns the voter of that kind with the lowest id, or nil.
func (c *Cluster) Voter(kind Kind) *Server {
	for _, s := range c.VotersBut(nil) {
		if s.kind == kind || c.opts.apacheOnly {
			return s
		}
	}
	return nil
}
