package config

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
)

func peer(id int64, host, client string) quorum.Member {
	return quorum.Member{ID: id, QuorumAddr: host + ":2888", ElectionAddr: host + ":3888", ClientAddr: client}
}

func observer(m quorum.Member) quorum.Member {
	m.Observer = true
	return m
}

// The expected values are what Apache's own parser reads from the same files.
func TestSamples(t *testing.T) {
	three := []quorum.Member{peer(1, "zk1.example.com", ""), peer(2, "zk2.example.com", ""), peer(3, "zk3.example.com", "")}
	ipv6 := []quorum.Member{peer(1, "[::]", "0.0.0.0:2181"), peer(2, "[2001:db8::2]", "0.0.0.0:2181"), peer(3, "[2001:db8::3]", "[::1]:2181")}
	for _, tc := range []struct {
		file, myid string
		// want is given the default Config, and changes it into the expected one. If want is
		// nil, the Config is not compared.
		want             func(*Config)
		warnings, errors []string
	}{
		{file: "minimal.cfg", want: func(c *Config) {
			c.DataDir, c.DataLogDir, c.MaxClientCnxns = "./data", "./data", 0
			c.TickTime, c.MinSessionTimeout, c.MaxSessionTimeout = 3*time.Second, 6*time.Second, time.Minute
		}},
		{file: "one-server-line.cfg", myid: "1", want: func(c *Config) { c.DataLogDir, c.InitLimit, c.SyncLimit = "datalog", 5, 2 }},
		{file: "one-server-line.cfg", errors: []string{"there is no client port"}},
		{
			file: "dynamic.cfg", myid: "2",
			want: func(c *Config) {
				c.ID, c.InitLimit, c.SyncLimit, c.SkipACL, c.MembershipVersion = 2, 10, 2, true, 0x20000001a
				c.Members = []quorum.Member{peer(1, "zk-0.zk.example.com", "0.0.0.0:2181"), observer(peer(2, "zk-1.zk.example.com", "0.0.0.0:2181"))}
				c.FourLetterWords = []string{"srvr", "ruok", "mntr", "conf", "stat"}
				c.Reconfig = Reconfig{Enabled: true, MinVoters: 1, File: "dynamic.cfg"}
			},
		},
		{
			file: "tls.cfg", myid: "2",
			want: func(c *Config) {
				c.ID, c.InitLimit, c.SyncLimit, c.ClientAddr = 2, 5, 2, "127.0.0.1:12181"
				c.Members = []quorum.Member{peer(1, "zk-0.zk.example.com", c.ClientAddr), peer(2, "0.0.0.0", c.ClientAddr), peer(3, "zk-2.zk.example.com", c.ClientAddr)}
				c.FourLetterWords = []string{"srvr", "*"}
			},
		},
		{
			file: "observer.cfg", myid: "40",
			want: func(c *Config) {
				c.ID, c.InitLimit, c.SyncLimit, c.ClientAddr = 40, 10, 5, "127.0.0.1:2181"
				c.Members = []quorum.Member{three[0], three[1], peer(3, "zk3.example.com.", ""), observer(peer(40, "zk4.example.com", ""))}
				c.QuorumListenOnAllIPs, c.LeaderServes = true, false
			},
		},
		{file: "observer.cfg", myid: "1", warnings: []string{"peerType disagrees with server.1"}},
		{
			file: "large-limits.cfg",
			want: func(c *Config) {
				c.DataLogDir, c.InitLimit, c.SyncLimit = "datalog # second disk", 30000, 10
				c.MaxSessionTimeout, c.PreAllocSize, c.SnapCount, c.PurgeInterval = 60000*time.Second, 128<<20, 3000000, time.Hour
			},
			warnings: []string{":2: # starts no comment", ":12: jute.maxbuffer has no effect", ":10: autopurge.snapRetainCount is raised to 3"},
		},
		{file: "escaped.cfg", myid: "1", want: func(c *Config) { c.InitLimit, c.SyncLimit, c.Members = 10, 5, three }},
		{file: "escaped.cfg", errors: []string{"myid is missing"}},
		{file: "ipv6.cfg", myid: "1", want: func(c *Config) { c.InitLimit, c.SyncLimit, c.Members = 10, 5, ipv6 }},
		{file: "ipv6.cfg", myid: "3", want: func(c *Config) {
			c.ID, c.InitLimit, c.SyncLimit, c.Members, c.ClientAddr = 3, 10, 5, ipv6, "[::1]:2181"
		}},
		{
			file:     "loose-syntax.cfg",
			want:     func(c *Config) { c.MaxClientCnxns, c.FourLetterWords = 500, []string{"srvr", "ruok", "mntr"} },
			warnings: []string{"write admin.enableServer", "also set on line 4"},
		},
		{
			file:     "windows.cfg",
			want:     func(c *Config) { c.DataDir, c.DataLogDir = "D:zkdata", `D:\zk\txlog` },
			warnings: []string{"windows.cfg:3: a single backslash"},
		},
		{file: "bad-trailing-space.cfg", myid: "1", want: func(c *Config) { c.InitLimit, c.SyncLimit, c.Members = 10, 5, three }},
		{file: "bad-no-datadir.cfg", errors: []string{"bad-no-datadir.cfg: dataDir is missing"}},
	} {
		t.Run(tc.file+" "+tc.myid, func(t *testing.T) {
			enter(t, tc.myid)
			r, err := Load(Sources{File: tc.file})
			if (err != nil) != (len(tc.errors) > 0) {
				t.Errorf("Load returned %v", err)
			}
			wantProblems(t, r.Errors, tc.errors...)
			wantProblems(t, r.Warnings, tc.warnings...)
			if tc.want == nil {
				return
			}
			want := Default()
			want.DataDir, want.DataLogDir, want.ClientAddr = "data", "data", ":2181"
			want.TickTime, want.MinSessionTimeout, want.MaxSessionTimeout = 2*time.Second, 4*time.Second, 40*time.Second
			tc.want(want)
			// The TLS, auth, monitoring and fallback file settings are covered by other tests.
			want.TLS, want.Auth, want.Monitoring = r.Config.TLS, r.Config.Auth, r.Config.Monitoring
			want.Reconfig.fallbackPath, want.Reconfig.configured = r.Config.Reconfig.fallbackPath, r.Config.Reconfig.configured
			if !reflect.DeepEqual(r.Config, want) {
				t.Errorf("got\n%+v, want\n%+v", r.Config, want)
			}
			if len(want.Members) > 0 && (r.Config.Self().ID != want.ID || !slices.Contains(want.Members, r.Config.Self())) {
				t.Errorf("Self is %v", r.Config.Self())
			}
		})
	}
}

// The expected lines are those that Apache prints for the same file, except that Apache prints
// them in hash table order.
func TestMembershipText(t *testing.T) {
	r := loadText(t, `dataDir=data
initLimit=5
syncLimit=2
version=1a
server.1=[::]:2888:3888;2181
server.2=[2001:DB8::2]:2888:3888:OBSERVER;[::1]:2181
server.10=LocalHost:02888:3888;localhost:2181
server.3=[::ffff:127.0.0.2]:1:2
server.0=[::1%1]:5:6
`)
	wantProblems(t, r.Errors)
	want := `server.0=[0:0:0:0:0:0:0:1%1]:5:6:participant
server.1=[0:0:0:0:0:0:0:0]:2888:3888:participant;0.0.0.0:2181
server.2=[2001:db8:0:0:0:0:0:2]:2888:3888:observer;[0:0:0:0:0:0:0:1]:2181
server.3=127.0.0.2:1:2:participant
server.10=LocalHost:2888:3888:participant;localhost:2181
version=1a`
	if got := r.Config.Membership().Text(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := Default().Membership().Text(); got != "" {
		t.Errorf("a standalone server has %q", got)
	}
}
