package monitoring

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestWordsAndCommandsShowASession(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	c := populate(t, s)
	id := c.Resumption().Session
	hex := fmt.Sprintf("%#x", id)
	for w, pattern := range map[string]string{
		"cons": `recved=4,sent=4,sid=` + hex + `,lop=GETC,est=\d{13},to=120000,lcxid=0x3,lzxid=0x2,lresp=\d{13},llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)\n`,
		"wchs": `\A1 connections watching 1 paths\nTotal watches:1\n\z`,
		"wchc": `\A` + hex + `\n\t/e\n\n\z`,
		"wchp": `\A/e\n\t` + hex + `\n\n\z`,
		"dump": `(?s)Session Sets \(1\)/\(1\):\n1 expire at .*\t` + hex + `\n.*Ephemerals \(1\):\n` + hex + `:\n\t/e\nConnections dump:.*sessionId: ` + hex,
		"dirs": `\Adatadir_size: [1-9]\d+\nlogdir_size: [1-9]\d+\n\z`,
	} {
		harness.WantMatch(t, harness.Word(t, s, w), pattern)
	}
	command(t, s, "cons", fmt.Sprint(`"session_id" : `, id), regexp.QuoteMeta(c.Socket().LocalAddr().String()))
	command(t, s, "dump", fmt.Sprintf(`"%d" : \[\s+"/e"`, id))
	command(t, s, "wchp", fmt.Sprintf(`"/e" : \[\s+%d`, id))
	command(t, s, "nonsense", `"error" : "Unknown command: nonsense"`)

	links := regexp.MustCompile(`href="/commands/(\w+)"`).FindAllStringSubmatch(request(t, adminURL(s, "/commands"), nil).body, -1)
	if len(links) != 28 {
		t.Errorf("%d commands are listed", len(links))
	}
	for _, link := range links {
		body := request(t, adminURL(s, "/commands/"+link[1]+"?traceMask=7"), nil).body
		fails := strings.Contains("leader zabstate snapshot restore", link[1])
		if !json.Valid([]byte(body)) || strings.Contains(body, `"error" : null`) == fails || strings.Contains(body, harness.Digest("super:hunter2")[6:]) {
			t.Errorf("%s gives %s", link[1], body)
		}
	}
	command(t, s, "icfg", `tickTime=250\\n`, `superDigest=\*+\\n`)
	harness.WantMatch(t, harness.Word(t, s, "gtmk"), `\A7\z`)
	harness.WantMatch(t, harness.Word(t, s, "cons")+harness.Word(t, s, "srvr"), `recved=0,sent=0,sid=\w+,lop=NA`, "Received: 0\n")
}

func TestMetricsHaveRealValues(t *testing.T) {
	t.Parallel()
	cl, leader := start(t, cluster.Zooid.Times(3), nil)
	follower := cl.VotersBut(leader)[0]
	c := harness.Connect(t, follower)
	const big = `/a"b\c`
	creates := []rawclient.Request{rawclient.Create(big, nil, wire.Persistent)}
	for range 1100 {
		creates = append(creates, rawclient.Create(big+"/", nil, wire.EphemeralSequential))
	}
	c.OK(creates...)
	c.OK(rawclient.CreateWithACL("/locked", nil, harness.ACL(wire.PermAll, "digest", harness.Digest("a:b"))))
	c.Want(wire.NoAuth, rawclient.GetData("/locked", false))
	c.Want(wire.NoAuth, rawclient.SetData("/locked", nil, rawclient.AnyVersion))
	ahead := rawclient.NewSession(0)
	ahead.LastZxid = 1 << 60
	if _, err := rawclient.Dial(follower.Addr(), ahead); err == nil {
		t.Error("a client from the future got in")
	}

	for name, want := range map[string]int64{
		"zooid_largest_child_list": 1100, "zooid_sequence_room": 1<<31 - 1 - 1100, "zooid_zxid_room": 0xffff0000 - 1104, "zooid_ready": 1,
		"zooid_refused_requests_no_auth": 2, "zooid_refused_connections_client_ahead": 1, "connection_request_count": 2,
		"cnt_readlatency": 1, "cnt_updatelatency": 1104, "cnt_propagation_latency": 1104, "cnt_dbinittime": 1, "ephemerals_count": 1100, "quorum_size": 3,
	} {
		if got := harness.Metric(t, follower, "zk_"+name); got != want {
			t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
	for s, names := range map[*cluster.Server]string{
		follower: "cnt_fsynctime cnt_election_time cnt_follower_sync_time max_updatelatency bytes_received_count response_bytes zooid_disk_free_bytes",
		leader:   "proposal_count commit_count cnt_quorum_ack_latency diff_count synced_followers looking_count",
	} {
		for name := range strings.FieldsSeq(names) {
			if harness.Metric(t, s, "zk_"+name) <= 0 {
				t.Errorf("%s is 0 on %v", name, s)
			}
		}
	}
	request(t, "http://"+follower.SpareAddr(1)+"/metrics", nil).want(t, http.StatusOK, `\nznode_count 1107\n`, `\nupdatelatency\{quantile="0.99"\} \d`,
		`\nfsynctime_sum \d`, regexp.QuoteMeta(`zooid_largest_child_list_info{path="/a\"b\\c"} 1`))
	if got, want := harness.Word(t, follower, "hash"), harness.Word(t, leader, "hash"); got != want || strings.Count(got, "\n") != 8 {
		t.Errorf("the digests are\n%s\nand\n%s", got, want)
	}
	command(t, follower, "leader", fmt.Sprint(`"leader_id" : `, leader.ID), `"leader_ip" : "127.0.0.1"`)

	c.OK(rawclient.CloseSession())
	if got := harness.Metric(t, follower, "zk_zooid_largest_child_list"); got != 3 {
		t.Errorf("the largest child list has %d, want the root's 3", got)
	}
}

func TestReadyNeedsAQuorum(t *testing.T) {
	t.Parallel()
	c, s := start(t, cluster.Zooid.Times(3), nil, "-Dreadonlymode.enabled=true")
	awaitReadiness := func(code int) {
		t.Helper()
		harness.Eventually(t, "readiness changes", func() bool { return request(t, adminURL(s, "/readyz"), nil).code == code })
	}
	awaitReadiness(http.StatusOK)
	for _, other := range c.VotersBut(s) {
		other.Kill()
	}
	awaitReadiness(http.StatusServiceUnavailable)
	harness.Eventually(t, "it is read-only", func() bool { return harness.Word(t, s, "isro") == "ro" })
	harness.WantMatch(t, harness.Word(t, s, "srvr"), `UTC\nREAD-ONLY mode; serving only read-only clients\n`, "Mode: read-only\n")
	request(t, adminURL(s, "/readyz"), nil).want(t, http.StatusServiceUnavailable, "read-only")
	request(t, adminURL(s, "/livez"), nil).want(t, http.StatusOK)
	request(t, adminURL(s, "/metrics"), nil).want(t, http.StatusOK, "\nzooid_ready 0\n")
	request(t, adminURL(s, "/commands/snapshot"), nil, "Authorization", asSuper).want(t, http.StatusServiceUnavailable)
	harness.Check(t, c.VotersBut(s)[0].Start())
	awaitReadiness(http.StatusOK)
}

func TestBusyAdminPort(t *testing.T) {
	t.Parallel()
	c, s := start(t, cluster.Zooid.Times(1), nil)
	harness.Check(t, s.Stop())
	taken, err := net.Listen("tcp", s.SpareAddr(0))
	harness.Check(t, err)
	defer taken.Close()
	if out, code := c.Zooid("serve", s.ConfigFile()); code != 4 || !strings.Contains(out, "admin.serverPort") {
		t.Errorf("exit code %d: %s", code, out)
	}

	// Occupy the default admin port. If Listen fails, another program already occupies the
	// port, which is just as good.
	if taken, err := net.Listen("tcp", "127.0.0.1:8080"); err == nil {
		defer taken.Close()
	}
	harness.Check(t, s.Configure(map[string]string{"admin.serverPort": ""}))
	harness.Check(t, s.Start())
	harness.AwaitLeader(t, c)
	harness.WantMatch(t, s.Log(), "WARN.*the default admin port is in use")
}

func TestAuditAndJSONLogs(t *testing.T) {
	t.Parallel()
	s := standalone(t, map[string]string{"audit.enable": "true", "zooid.logFormat": "json"})
	c := harness.Connect(t, s)
	const user = "eve\tresult=success\nx,y"
	replies := c.Pipeline(
		rawclient.Create("/s", nil, wire.EphemeralSequential),
		rawclient.Delete("/missing", rawclient.AnyVersion),
		rawclient.Multi(rawclient.Check("/", 0), rawclient.Create(`/"q`, nil, wire.Persistent), rawclient.SetData("/", nil, 0)),
		rawclient.Multi(rawclient.Check("/", 9)),
		rawclient.Auth("digest", user+":pw"),
		rawclient.SetACL(`/"q`, harness.ACL(wire.PermAll, "digest", harness.Digest("bob:pw")), 0),
		rawclient.CloseSession())
	if last := replies[len(replies)-1]; last.Code != wire.OK {
		t.Fatalf("closing the session got the %v", last)
	}
	harness.Check(t, s.Stop())

	text, err := os.ReadFile(filepath.Join(s.DataDir(), "zookeeper_audit.log"))
	harness.Check(t, err)
	got := regexp.MustCompile(`(?m)^[\d-]+ [\d:,]+ INFO audit.Slf4jAuditLogger: `).ReplaceAllString(string(text), "")
	got = regexp.MustCompile(`user=[^\t]+\t(operation=(server|ephemeral))`).ReplaceAllString(got, "user=SERVER\t$1")
	want := strings.NewReplacer("|", "\t", "SID", fmt.Sprintf("session=%#x", c.Resumption().Session), "EVE", strconv.Quote(user)).Replace(
		`user=SERVER|operation=serverStart|result=success
SID|user=127.0.0.1|ip=127.0.0.1|operation=create|znode=/s0000000000|znode_type=ephemeral_sequential|result=success
SID|user=127.0.0.1|ip=127.0.0.1|operation=delete|znode=/missing|result=failure
SID|user=127.0.0.1|ip=127.0.0.1|operation=create|znode="/\"q"|znode_type=persistent|result=success
SID|user=127.0.0.1|ip=127.0.0.1|operation=setData|znode=/|result=success
SID|user=127.0.0.1|ip=127.0.0.1|operation=multiOperation|result=failure
SID|user=127.0.0.1,EVE|ip=127.0.0.1|operation=setAcl|znode="/\"q"|acl=digest:bob:x:cdrwa|result=success
SID|user=SERVER|operation=ephemeralZNodeDeletionOnSessionCloseOrExpire|znode=/s0000000000|result=success
user=SERVER|operation=serverStop|result=invoked
`)
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for line := range strings.Lines(s.Log()) {
		if !json.Valid([]byte(line)) && !strings.HasPrefix(line, "===") {
			t.Errorf("the log has %q", line)
		}
	}
	harness.WantMatch(t, s.Log(), `"msg":"started".*"zxid":"0x0"`)
}

func TestQuotasAreReportedByNamespace(t *testing.T) {
	t.Parallel()
	s := standalone(t, map[string]string{"enforceQuota": "true"})
	exceedAQuota(t, s)
	harness.WantMatch(t, harness.Word(t, s, "mntr"), "zk_tenant_quota_count_usage_per_namespace\t3\n", "zk_tenant_quota_count_limit_per_namespace\t12\n",
		"zk_tenant_quota_bytes_usage_per_namespace\t5\n", "zk_tenant_quota_exceeded_error_per_namespace\t1\n")
	request(t, adminURL(s, "/metrics"), nil).want(t, http.StatusOK, `\nquota_count_usage_per_namespace{key="tenant"} 3\n`)
}

// exceedAQuota sets a hard and a soft quota below /tenant, and has one write refused.
func exceedAQuota(t *testing.T, s *cluster.Server) {
	c := harness.Connect(t, s)
	create := func(path, data string) rawclient.Request {
		return rawclient.Create(path, []byte(data), wire.Persistent)
	}
	c.OK(create("/tenant", ""), create("/zookeeper/quota/tenant", ""))
	for path, limits := range map[string]string{"/tenant/a": "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=2", "/tenant/b": "count=10,bytes=-1"} {
		quota := "/zookeeper/quota" + path
		c.OK(create(path, ""), create(quota, ""), create(quota+"/zookeeper_limits", limits), create(quota+"/zookeeper_stats", "count=0,bytes=0"))
	}
	c.OK(create("/tenant/a/1", "12345"))
	if stats := harness.Word(t, s, "mntr"); strings.Contains(stats, "tenant_quota_exceeded") {
		t.Errorf("mntr counts refusals before the first one:\n%s", stats)
	}
	c.Want(wire.QuotaExceeded, create("/tenant/a/2", ""))
}
