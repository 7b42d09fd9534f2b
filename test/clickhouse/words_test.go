package clickhouse

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// table parses an answer as strictly as ClickHouse's operator does: each line has exactly one separator.
func table(t *testing.T, s *cluster.Server, word, separator string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for line := range strings.Lines(harness.Word(t, s, word)) {
		parts := strings.Split(strings.TrimSuffix(line, "\n"), separator)
		if len(parts) != 2 {
			t.Fatalf("%s has the line %q", word, line)
		}
		values[parts[0]] = parts[1]
	}
	return values
}

func TestClickHouseCanParseTheDefaultWords(t *testing.T) {
	t.Parallel()
	_, leader := start(t, 3, "")
	for _, word := range []struct{ name, separator, keys string }{
		{"mntr", "\t", `zk_avg_latency zk_max_latency zk_min_latency zk_packets_received zk_packets_sent zk_outstanding_requests
			zk_znode_count zk_watch_count zk_ephemerals_count zk_approximate_data_size zk_followers zk_synced_followers`},
		{"dirs", ": ", "snapshot_dir_size log_dir_size datadir_size logdir_size"},
		{"lgif", "\t", `first_log_idx first_log_term last_log_idx last_log_term last_committed_log_idx
			leader_committed_log_idx target_committed_log_idx last_snapshot_idx`},
	} {
		values := table(t, leader, word.name, word.separator)
		for key := range strings.FieldsSeq(word.keys) {
			if _, err := strconv.ParseUint(values[key], 10, 64); err != nil {
				t.Errorf("%s in %s: %v", key, word.name, err)
			}
		}
	}
	harness.Eventually(t, "the leader counts two followers", func() bool { return harness.Metric(t, leader, "zk_followers") == 2 })
	harness.WantContains(t, harness.Word(t, leader, "ruok")+harness.Word(t, leader, "isro"), "imokrw")
	harness.WantContains(t, harness.Word(t, leader, "ftfl"), "multi_read\t1\n", "create_ttl\t0\n")
	harness.WantContains(t, harness.Word(t, leader, "cons"), "not in the whitelist")
}

func TestWordsThatChangeSomethingMustBeNamed(t *testing.T) {
	t.Parallel()
	_, s := start(t, 1, "*")
	for _, word := range []string{"csnp", "rqld", "ydld"} {
		harness.WantContains(t, harness.Word(t, s, word), "not named in the whitelist")
		awaitAudit(t, s, word, "failure")
	}
	if code, body, err := s.Get("/api/v1/commands?command=ydld"); code != http.StatusConflict || !strings.Contains(body, "whitelist") {
		t.Errorf("ydld over HTTP gives %d, %q, %v", code, body, err)
	}
}

func awaitAudit(t *testing.T, s *cluster.Server, word, result string) {
	t.Helper()
	line := regexp.MustCompile("ip=127.0.0.1\toperation=" + word + "\tresult=" + result)
	harness.Eventually(t, word+" is audited", func() bool {
		return line.MatchString(harness.ReadFile(t, filepath.Join(s.DataDir(), "zookeeper_audit.log")))
	})
}

func TestSnapshotAndHandOverByWord(t *testing.T) {
	t.Parallel()
	c, leader := start(t, 3, "*,csnp,rqld,ydld")
	harness.Connect(t, leader)
	zxid := harness.Must(strconv.ParseInt(harness.Word(t, leader, "csnp"), 10, 64))
	harness.Eventually(t, "lgif shows the snapshot", func() bool {
		return harness.Must(strconv.ParseInt(table(t, leader, "lgif", "\t")["last_snapshot_idx"], 10, 64)) >= zxid
	})
	harness.WantContains(t, harness.Word(t, leader, "rqld"), "Sent leadership request")
	harness.WantContains(t, harness.Word(t, c.VotersBut(leader)[0], "rqld"), "Failed to send", "zooid leader")

	for _, yield := range []func() string{
		func() string { return harness.Word(t, leader, "ydld") },
		func() string {
			_, body, _ := leader.Get("/api/v1/commands?command=ydld")
			return body
		},
	} {
		harness.Eventually(t, "/ready names the role", func() bool {
			_, body, _ := leader.Get("/ready")
			return harness.ContainsAll(body, `"role":"leader"`, `"status":"ok"`)
		})
		harness.Eventually(t, "the leader yields", func() bool { return yield() == "Sent yield leadership request to leader." })
		harness.Eventually(t, "another server leads", func() bool { return slices.ContainsFunc(c.VotersBut(leader), (*cluster.Server).Leads) })
		awaitAudit(t, leader, "ydld", "success")
		leader = harness.AwaitLeader(t, c)
	}
}

func TestKeepersWordsNeedTheSetting(t *testing.T) {
	t.Parallel()
	_, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Admin: true})
	for _, word := range []string{"lgif", "ftfl", "apiv", "csnp", "rqld", "ydld"} {
		if answer, _ := s.Word(word); answer != "" {
			t.Errorf("%s gives %q", word, answer)
		}
	}
	if dirs := table(t, s, "dirs", ": "); len(dirs) != 2 {
		t.Errorf("dirs gives %v", dirs)
	}
	harness.WantMatch(t, harness.Word(t, s, "mntr"), `zk_avg_latency\t\d+\.\d`)
	if code, _, err := s.Get("/ready"); code != http.StatusNotFound {
		t.Errorf("/ready gives %d, %v", code, err)
	}
}
