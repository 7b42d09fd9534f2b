package admin

import (
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/quorum"
)

func open() *config.Config {
	cfg := config.Default()
	cfg.ClientAddr, cfg.FourLetterWords = ":2181", []string{"*"}
	return cfg
}

func ensemble() *config.Config {
	cfg := open()
	cfg.ID, cfg.InitLimit, cfg.SyncLimit = 2, 10, 5
	cfg.Members = []quorum.Member{
		{ID: 1, QuorumAddr: "a:2888", ElectionAddr: "a:3888"},
		{ID: 2, QuorumAddr: "b:2889", ElectionAddr: "b:3889", Observer: true},
	}
	return cfg
}

func leader() (s status) {
	s = follower()
	s.Zab.Mode, s.Zxid, s.Tree.Nodes, s.Clients.Received, s.Clients.Sent = "leader", 0x1000000a4, 4, 252, 264
	s.Clients.Updates.Summary = metrics.Summary{Max: 53500 * time.Microsecond, Total: 321030 * time.Microsecond, Count: 100}
	s.Clients.Connections = 2
	s.Zab.SyncedFollowers, s.Zab.LastProposal, s.Zab.MinProposal, s.Zab.MaxProposal, s.Zab.Proposals = 2, -1, -1, -1, 7
	return s
}

func follower() (s status) {
	s.Zab.Mode, s.Zab.Membership = "follower", &quorum.Membership{Members: ensemble().Members}
	s.Zab.Self = s.member(2)
	return s
}

func readOnly() (s status) {
	s.ReadOnly = true
	return s
}

func electing() status { return status{} }

func answer(word string, cfg *config.Config, status func() status) []byte {
	m := New(Options{Config: cfg, Started: time.Now(), Turn: func(func()) {}, FreeSpace: func() (int64, error) { return 1, nil }})
	m.status = status
	m.clients = func() []*conn.Client {
		return []*conn.Client{
			{Addr: netip.MustParseAddrPort("127.0.0.1:58246"), Traffic: conn.Traffic{Received: 4, Sent: 4}},
			{Addr: netip.MustParseAddrPort("[::1]:9"), Traffic: conn.Traffic{Queued: 1, Received: 2, Sent: 3}},
		}[:status().Clients.Connections]
	}
	return m.reply(word, strings.NewReader("\x00\x00\x00\x00\x00\x00\x01\x00"))
}

func TestAnswers(t *testing.T) {
	const notServing = "This ZooKeeper instance is not currently serving requests\n"
	const summary = `Latency min/avg/max: 0/3.2103/54
Received: 252
Sent: 264
Connections: 2
Outstanding: 0
Zxid: 0x1000000a4
Mode: leader
Node count: 5
Proposal sizes last/min/max: -1/-1/-1
`
	for _, tc := range []struct {
		word string
		// status is nil for a word that must not read the server's status.
		status func() status
		want   string
	}{
		{"ruok", nil, "imok"},
		{"isro", leader, "rw"},
		{"isro", electing, "null"},
		{"srvr", leader, versionLine + summary},
		{"srvr", follower, versionLine + "Latency min/avg/max: 0/0.0/0\nReceived: 0\nSent: 0\nConnections: 0\nOutstanding: 0\nZxid: 0x0\nMode: follower\nNode count: 1\n"},
		{"stat", leader, versionLine + "Clients:\n /127.0.0.1:58246[1](queued=0,recved=4,sent=4)\n /[0:0:0:0:0:0:0:1]:9[1](queued=1,recved=2,sent=3)\n\n" + summary},
		{"srvr", electing, notServing},
		{"stat", electing, notServing},
		{"mntr", electing, notServing},
		{"conf", electing, notServing},
		{"wchs", electing, notServing},
		{"isro", readOnly, "ro"},
		{"gtmk", nil, "306"},
		{"stmk", nil, "256"},
		{"GET ", nil, ""},
	} {
		if got := string(answer(tc.word, open(), tc.status)); got != tc.want {
			t.Errorf("%s gives\n%s\nwant\n%s", tc.word, got, tc.want)
		}
	}
}

func TestWhitelist(t *testing.T) {
	cfg := open()
	cfg.FourLetterWords = []string{"ruok"}
	for word, allowed := range map[string]bool{"ruok": true, "srvr": true, "mntr": false, "isro": false, "dump": false} {
		got := string(answer(word, cfg, leader))
		if refused := got == word+" is not executed because it is not in the whitelist.\n"; refused == allowed {
			t.Errorf("%s gives %q", word, got)
		}
	}
}

func TestVersionIsWhereToolsLookForIt(t *testing.T) {
	for word, pattern := range map[string]string{
		"stat": `\AZookeeper version: 3\.9\.5-zooid-[\d.]+, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC\n`,
		"envi": `\AEnvironment:\nzookeeper\.version=3\.9\.5-zooid-.*\nhost\.name=.`,
		"mntr": `\Azk_version\t3\.9\.5-zooid-.*\nzk_server_state\tleader\nzk_peer_state\tleading - broadcast\n`,
	} {
		if got := answer(word, ensemble(), leader); !regexp.MustCompile(pattern).Match(got) {
			t.Errorf("%s gives\n%s", word, got)
		}
	}
}

func TestMntrHasNumbersAfterTheStates(t *testing.T) {
	got := string(answer("mntr", ensemble(), leader))
	number := regexp.MustCompile(`\Azk_\w+\t-?[\d.]+\z`)
	for _, line := range strings.Split(strings.TrimSuffix(got, "\n"), "\n")[3:] {
		if !number.MatchString(line) {
			t.Errorf("bad line %q", line)
		}
	}
	for _, want := range []string{"zk_znode_count\t5\n", "zk_quorum_size\t1\n", "zk_synced_followers\t2\n", "zk_proposal_count\t7\n", "zk_open_file_descriptor_count\t"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	if got := string(answer("mntr", ensemble(), follower)); strings.Contains(got, "zk_synced_followers") {
		t.Errorf("a follower shows a leader's keys:\n%s", got)
	}
}

func TestConf(t *testing.T) {
	cfg := ensemble()
	cfg.DataDir, cfg.DataLogDir = t.TempDir(), "/two\nlines"
	dir := filepath.Join(cfg.DataDir, "version-2")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "snapshot.0"), make([]byte, 554), 0o600); err != nil {
		t.Fatal(err)
	}
	want := "clientPort=2181\nsecureClientPort=-1\ndataDir=" + dir + `
dataDirSize=554
dataLogDir="/two\nlines/version-2"
dataLogSize=0
tickTime=3000
maxClientCnxns=60
minSessionTimeout=6000
maxSessionTimeout=60000
clientPortListenBacklog=-1
serverId=2
initLimit=10
syncLimit=5
electionAlg=3
electionPort=3889
quorumPort=2889
peerType=1
` + "membership: \nserver.1=a:2888:3888:participant\nserver.2=b:2889:3889:observer\nversion=0"
	if got := string(answer("conf", cfg, follower)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
