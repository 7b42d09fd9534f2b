//go:build interop

package clickhouse

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// nodes returns the addresses in the form of ClickHouse's configuration.
func nodes(addrs []string) (xml string) {
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr)
		xml += fmt.Sprintf("<node><host>%s</host><port>%s</port></node>", host, port)
	}
	return xml
}

// A chdb is a process that embeds a current ClickHouse.
type chdb struct {
	t       *testing.T
	queries io.Writer
	answers *json.Decoder
	// log is the path of a file with ClickHouse's log.
	log string
}

// startChdb takes the contents of the element <zookeeper>, and any other settings.
func startChdb(t *testing.T, zookeeper, settings string) *chdb {
	python := os.Getenv("ZOOID_TEST_CHDB")
	if python == "" {
		t.Fatal("set ZOOID_TEST_CHDB to a Python interpreter that can import chdb; .ci/run installs one")
	}
	config := harness.TempFile(t, "config.xml", "<clickhouse><logger><level>debug</level><console>1</console></logger>"+
		"<keeper_map_path_prefix>/maps</keeper_map_path_prefix><zookeeper>"+zookeeper+"</zookeeper>"+settings+"</clickhouse>")
	log := harness.Must(os.Create(config + ".log"))
	defer log.Close()
	cmd := harness.Command(t, python, "-c", harness.ReadFile(t, "testdata/session.py"), t.TempDir(), config+"&log-level=debug&verbose")
	// The S3 client must not look for a cloud's metadata service.
	cmd.Env, cmd.Stderr = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true"), log
	db := &chdb{t, harness.Must(cmd.StdinPipe()), json.NewDecoder(harness.Must(cmd.StdoutPipe())), log.Name()}
	harness.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return db
}

func (db *chdb) try(query string) (rows, failure string) {
	db.t.Helper()
	fmt.Fprintln(db.queries, query)
	var answer struct{ Rows, Error string }
	if err := db.answers.Decode(&answer); err != nil {
		log := harness.ReadFile(db.t, db.log)
		db.t.Fatalf("%s: %v\n%s", query, err, log[max(0, len(log)-4000):])
	}
	return answer.Rows, answer.Error
}

func (db *chdb) want(query, want string) {
	db.t.Helper()
	if rows, failure := db.try(query); rows != want || failure != "" {
		db.t.Fatalf("%s gives %q, not %q. %s", query, rows, want, failure)
	}
}

func (db *chdb) run(queries ...string) {
	db.t.Helper()
	for _, query := range queries {
		db.want(query, "")
	}
}

func TestKeeperMapOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	c, leader := start(t, 3, "")
	// The client starts on the leader, so that it loses its session with it.
	sent := record(t, append([]*cluster.Server{leader}, c.VotersBut(leader)...)...)
	db := startChdb(t, nodes(sent.addrs)+"<zookeeper_load_balancing>in_order</zookeeper_load_balancing>", "")
	db.run("CREATE TABLE m (k UInt64, v UInt64) ENGINE = KeeperMap('/m') PRIMARY KEY k",
		"INSERT INTO m SELECT number, number FROM numbers(100)")
	db.want("SELECT v FROM m WHERE k IN (7, 1000, 8) ORDER BY v", "7\n8")
	db.want("SELECT generateSerialID('ids') FROM numbers(2)", "0\n1")
	for f := range wire.FeatureCount {
		state := map[string]string{"0": "disabled", "1": "enabled"}[table(t, leader, "ftfl", "\t")[f.String()]]
		if line := strings.ToUpper(f.String()) + ": " + state; !strings.Contains(harness.ReadFile(t, db.log), line) {
			t.Errorf("ClickHouse has not logged %q", line)
		}
	}

	// Java uses the ensemble while ClickHouse's session is open.
	harness.Require(t, "javac", "default-jdk-headless")
	java := append(cluster.LightJVM(), "-cp", cluster.ApacheJars(t), harness.TempFile(t, "MultiRead.java", harness.ReadFile(t, "testdata/MultiRead.java")))
	harness.WantContains(t, harness.Run(t, harness.Command(t, "java", append(java, leader.Addr())...)), "false -101 true", "true -101 true")
	db.want("SELECT v FROM m WHERE k IN (1000, 9)", "9")

	leader.Kill()
	harness.AwaitLeader(t, c)
	harness.Eventually(t, "ClickHouse has a new session", func() bool {
		rows, _ := db.try("SELECT count(), sum(v) FROM m")
		return rows == "100\t4950"
	})
	db.run("INSERT INTO m VALUES (100, 50)", "ALTER TABLE m UPDATE v = v + 1 WHERE k < 10", "ALTER TABLE m DELETE WHERE k = 99")
	db.want("SELECT count(), sum(v) FROM m", "100\t4911")
	db.want("SELECT generateSerialID('ids')", "2")
	db.run("DROP TABLE m SYNC")
	if harness.Connect(t, c.VotersBut(leader)[0]).Has("/maps/m") {
		t.Error("the dropped table's nodes remain")
	}
	sent.want(t, "readOnly true", wire.FeatureFlagsPath, wire.MaxRequestSizePath, "3 in multiRead", "4 in multiRead", "502 in multi")
}

// bucket serves an S3 bucket named "bucket", with three files that each hold one number.
func bucket(w http.ResponseWriter, r *http.Request) {
	if name := strings.Trim(strings.TrimPrefix(r.URL.Path, "/bucket"), "/"); name != "" {
		w.Header().Set("ETag", `"e"`)
		http.ServeContent(w, r, name, time.Unix(1e9, 0), strings.NewReader(name[:1]+"\n"))
		return
	}
	fmt.Fprint(w, "<ListBucketResult><Name>bucket</Name><IsTruncated>false</IsTruncated>")
	for i := range 3 {
		fmt.Fprintf(w, `<Contents><Key>%d.csv</Key><Size>2</Size><ETag>"e"</ETag><LastModified>2001-09-09T01:46:40Z</LastModified></Contents>`, i+1)
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func TestClickHouseUsesKeepersOperations(t *testing.T) {
	t.Parallel()
	c, leader := start(t, 3, "")
	follower := c.VotersBut(leader)[0]
	sent, nodesOf := record(t, follower), harness.Connect(t, follower)
	db := startChdb(t, nodes(sent.addrs), `<allow_experimental_transactions>1</allow_experimental_transactions>
		<user_defined_zookeeper_path>/functions</user_defined_zookeeper_path>`)

	s3 := httptest.NewServer(http.HandlerFunc(bucket))
	t.Cleanup(s3.Close)
	db.run("SET stream_like_engine_allow_direct_select = 1, async_insert = 0")
	for _, mode := range []string{"unordered", "ordered"} {
		db.run(fmt.Sprintf("CREATE TABLE q (k UInt64) ENGINE = S3Queue('%s/bucket/*', NOSIGN, 'CSV') "+
			"SETTINGS mode = '%s', keeper_path = '/%[2]s', commit_on_select = 1, processing_threads_num = 1", s3.URL, mode))
		db.want("SELECT sum(k) FROM q", "6")
		db.want("SELECT count() FROM q", "0")
		db.run("DROP TABLE q SYNC")
		if nodesOf.Has("/" + mode) {
			t.Errorf("the nodes of the %s queue remain", mode)
		}
	}

	// chdb cannot activate a replica, but it creates and drops the replica's nodes.
	db.run("CREATE TABLE r (k UInt64) ENGINE = ReplicatedMergeTree('/tables/r', 'one') ORDER BY k")
	created := nodesOf.Has("/tables/r/replicas/one/columns")
	db.run("DROP TABLE r SYNC")
	if dropped := !nodesOf.Has("/tables/r"); !created || !dropped {
		t.Errorf("the replica's nodes: created %t, dropped %t", created, dropped)
	}

	db.run("CREATE FUNCTION twice AS x -> 2 * x", "CREATE TABLE t (k UInt64) ENGINE = MergeTree ORDER BY k",
		"BEGIN TRANSACTION", "INSERT INTO t VALUES (1)", "COMMIT",
		"BEGIN TRANSACTION", "INSERT INTO t VALUES (2)", "ROLLBACK")
	db.want("SELECT twice(k) FROM t", "2")

	// A server advances its tail in the log of transactions, and chdb does not. Once the test has done
	// that, ClickHouse trims the log, guarded by a check of its lock's Stat.
	db.run("BEGIN TRANSACTION", "INSERT INTO t VALUES (3)", "COMMIT")
	list := func(node string) []string {
		return strings.Fields(harness.Zooid(t, c, []string{"ls", "/clickhouse/txn/" + node, "--server", follower.Addr()}, 0))
	}
	log := list("log")
	for _, name := range list("replicas") {
		if strings.HasSuffix(name, "_tail_ptr") {
			nodesOf.OK(rawclient.SetData("/clickhouse/txn/replicas/"+name, []byte(slices.Max(log)), -1))
		}
	}
	harness.Eventually(t, "the log of transactions is trimmed", func() bool { return len(list("log")) < len(log) })
	sent.want(t, "501 in multi", "502 in multi", "503", "503 in multi", "504 in multi", "506", "506 in multiRead")
}

func TestExtensionsOfTheHandshakeAreRefused(t *testing.T) {
	t.Parallel()
	_, s := start(t, 1, "")
	for setting, version := range map[string]int{"use_compression": 10, "use_xid_64": 11, "pass_opentelemetry_tracing_context": 12} {
		t.Run(setting, func(t *testing.T) {
			sent := record(t, s)
			db := startChdb(t, fmt.Sprintf("%s<%s>true</%[2]s>", nodes(sent.addrs), setting), "")
			rows, failure := db.try("SELECT generateSerialID('ids')")
			if setting != "use_compression" {
				harness.WantContains(t, failure, "protocol version")
			} else if rows != "0" {
				t.Errorf("ClickHouse has not fallen back: %s", failure)
			}
			harness.AwaitLog(t, s, setting)
			harness.Eventually(t, "the handshake is recorded", func() bool { return slices.Contains(sent.notes(), fmt.Sprint("version ", version)) })
		})
	}
}
