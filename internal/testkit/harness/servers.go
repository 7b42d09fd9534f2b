package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// Start starts a cluster, waits until every server serves, and returns the cluster
// and its leader. Each Apache member of an ensemble also gets a session that pings
// until the test ends, because an idle member can stall (see cluster.Cluster.Nudge).
func Start(t testing.TB, opts cluster.Options) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c, leader := StartWithoutPings(t, opts)
	Check(t, c.Nudge(t.Context()))
	return c, leader
}

// StartWithoutPings starts a cluster, waits until every server serves, and returns
// the cluster and its leader. Unlike Start it opens no session, so the servers see
// only the test's own clients.
func StartWithoutPings(t testing.TB, opts cluster.Options) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c := cluster.ForTest(t, opts)
	return c, AwaitLeader(t, c)
}

// AwaitLeader waits until every running server serves clients, and returns the
// leader or the standalone server.
func AwaitLeader(t testing.TB, c *cluster.Cluster) *cluster.Server {
	t.Helper()
	leader, err := c.AwaitLeader()
	Check(t, err)
	return leader
}

// AwaitLog waits until the server's log contains text. The log includes the output
// of the server's earlier processes.
func AwaitLog(t testing.TB, s *cluster.Server, text string) {
	t.Helper()
	Eventually(t, s.String()+" logs "+text, func() bool { return strings.Contains(s.Log(), text) })
}

// Word sends a four-letter word to the server, and returns the answer.
func Word(t testing.TB, s *cluster.Server, word string) string {
	t.Helper()
	answer, err := s.Word(word)
	Check(t, err)
	return answer
}

// Metric returns one integer from the server's mntr output, such as zk_znode_count.
func Metric(t testing.TB, s *cluster.Server, key string) int64 {
	t.Helper()
	n, err := s.Metric(key)
	Check(t, err)
	return n
}

// Wipe deletes the data in a stopped server's dataDir, and keeps the file myid.
func Wipe(t testing.TB, s *cluster.Server) {
	t.Helper()
	Check(t, os.RemoveAll(filepath.Join(s.DataDir(), "version-2")))
}

// An Ensemble is a cluster together with the test that runs it. A test package
// embeds it in a type of its own, whose methods then need no testing.T argument.
type Ensemble struct {
	*cluster.Cluster
	T *testing.T
}

// Leader waits until every running server serves clients, and returns the leader.
func (e Ensemble) Leader() *cluster.Server {
	e.T.Helper()
	return AwaitLeader(e.T, e.Cluster)
}

// Eventually polls the condition until it is true, and ends the ensemble's test if
// that takes 30 seconds.
func (e Ensemble) Eventually(what string, condition func() bool) {
	e.T.Helper()
	Eventually(e.T, what, condition)
}

// Connect opens a session on s with the timeout LongSession.
func (e Ensemble) Connect(s *cluster.Server) *Client {
	e.T.Helper()
	return Connect(e.T, s)
}
