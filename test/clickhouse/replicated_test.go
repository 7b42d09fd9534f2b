//go:build interop

package clickhouse

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const (
	debianServer = "/usr/sbin/clickhouse-server"
	serverConfig = `<yandex>
	<logger><console>1</console><level>warning</level></logger>
	<listen_host>127.0.0.1</listen_host><http_port>%d</http_port><tcp_port>0</tcp_port>
	<interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>%d</interserver_http_port>
	<path>./</path><mark_cache_size>1000000</mark_cache_size>
	<profiles><default/></profiles><quotas><default/></quotas>
	<users><default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default></users>
	<merge_tree><zookeeper_session_expiration_check_period>1</zookeeper_session_expiration_check_period></merge_tree>
	<zookeeper>%s<session_timeout_ms>6000</session_timeout_ms></zookeeper>
</yandex>`
)

// A replica is a process of Debian's ClickHouse server.
type replica struct {
	t *testing.T
	*cluster.Program
}

func startReplica(t *testing.T, c *cluster.Cluster) replica {
	// The second Program only reserves the port on which replicas fetch from each other.
	p, fetches := harness.Must(cluster.NewProgram("clickhouse")), harness.Must(cluster.NewProgram("fetches"))
	t.Cleanup(func() {
		if log := p.Log(); t.Failed() {
			t.Log(log[max(0, len(log)-4000):])
		}
		p.Close()
		fetches.Close()
	})
	config := harness.WriteFile(t, filepath.Join(p.Dir(), "config.xml"), fmt.Sprintf(serverConfig, p.Port(), fetches.Port(), nodes(c.Addrs())))
	harness.Check(t, p.Start(debianServer, "--config-file="+config))
	return replica{t, p}
}

// await repeats a query until it gives the wanted rows. ClickHouse drops an insert that it has already made.
func (r replica) await(query, want string) {
	r.t.Helper()
	var rows []byte
	if err := cluster.Await("ClickHouse answers "+query, func() bool {
		response, err := (&http.Client{Timeout: 20 * time.Second}).Post("http://"+r.Addr(), "text/plain", strings.NewReader(query))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		rows, err = io.ReadAll(response.Body)
		return err == nil && response.StatusCode == http.StatusOK && strings.TrimSpace(string(rows)) == want
	}); err != nil {
		r.t.Fatalf("%v; its last answer was %q, not %q", err, rows, want)
	}
}

func TestReplicatedTablesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	harness.Require(t, debianServer, "clickhouse-server")
	c, leader := start(t, 3, "")
	replicas := []replica{startReplica(t, c), startReplica(t, c)}
	for i, r := range replicas {
		r.await(fmt.Sprintf("CREATE TABLE IF NOT EXISTS t (k UInt64) ENGINE = ReplicatedMergeTree('/t', '%d') ORDER BY k", i), "")
	}
	replicas[0].await("INSERT INTO t VALUES (1), (2)", "")
	replicas[1].await("SELECT count(), sum(k) FROM t", "2\t3")

	leader.Kill()
	replicas[1].await("INSERT INTO t VALUES (1), (2)", "")
	replicas[1].await("INSERT INTO t VALUES (4)", "")
	replicas[0].await("INSERT INTO t VALUES (8)", "")
	for _, r := range replicas {
		r.await("SELECT count(), sum(k) FROM t", "4\t15")
	}
}
