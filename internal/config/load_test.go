package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestErrorsNameThePlaceAndTheCure(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{standalone + "tickTime=2s", `zoo.cfg:3: tickTime is "2s"; write a whole number`},
		{standalone + "tickTime=0", "zoo.cfg:3: tickTime"},
		{standalone + "\\\ntickTime=\\\n x", "zoo.cfg:4: tickTime"},
		{"dataDir=data\nclientPort=70000", "zoo.cfg:2: clientPort"},
		{"dataDir=\nclientPort=2181", "zoo.cfg:1: dataDir is empty"},
		{"dataDir=data", "zoo.cfg: there is no client port"},
		{"dataDir=data\nclientPortAddress=::1", "zoo.cfg:2: clientPortAddress is set without clientPort"},
		{standalone + "clientPortAddress=a:2181", "without a port"},
		{standalone + `dataLogDir=C:\users`, `zoo.cfg:3: \u must be followed`},
		{standalone + "quorumListenOnAllIPs=yes", "write true or false"},
		{standalone + "electionAlg=0", "write 3"},
		{standalone + "peerType=voter", "write participant or observer"},
		{standalone + "minSessionTimeout=90000", "zoo.cfg:3: minSessionTimeout (90000 ms) is above"},
		{standalone + "DigestAuthenticationProvider.digestAlg=ROT13", "write one of SHA1"},
		{standalone + "standaloneEnabled=true\nserver.1=a:1:2\nserver.2=b:1:2:observer", "set standaloneEnabled=false"},
		{standalone + "standaloneEnabled=false", "no server is listed"},
		{standalone + "server.1=a:1:2:observer", "every server is an observer"},
		{standalone + "dynamicConfigFile=absent", "zoo.cfg:3: dynamicConfigFile"},
		{ensemble + "server.4=d:2888", "zoo.cfg:8: server.4"},
		{ensemble + "server.4=d:2888:2888", "a port each"},
		{ensemble + "server.4=d:2888:3888:2181", "after a semicolon"},
		{ensemble + "server.4=d:2888:3888;x", "after the semicolon"},
		{ensemble + "server.4=2001:db8::1:2888:3888", "in brackets"},
		{ensemble + `server.4=d\nserver.5:2888:3888`, "zoo.cfg:8: server.4"},
		{ensemble + "server.x=d:2888:3888", "has no server id"},
		{ensemble + "server.03=d:2888:3888", "also listed at zoo.cfg:7"},
		{strings.Replace(ensemble, "server.1", "server.4", 1), "server.1 is not listed, but data/myid holds 1; add that line, or set myid to one of [2 3 4]"},
		{strings.Replace(ensemble, "initLimit=10", "", 1), "an ensemble needs initLimit"},
		{strings.Replace(ensemble, "syncLimit=5", "", 1), "an ensemble needs syncLimit"},
		{standalone + "server.1=a:1:2;2182", "zoo.cfg:3: server.1 serves clients on 0.0.0.0:2182, but zoo.cfg:2 says 0.0.0.0:2181"},
		{standalone + "server.1=a:1:2;2181\nclientPortAddress=127.0.0.1", "make them agree"},
	} {
		t.Run(tc.want, func(t *testing.T) { wantProblems(t, loadText(t, tc.text).Errors, tc.want) })
	}
}

func TestWarnings(t *testing.T) {
	for _, tc := range []struct{ line, define, want string }{
		{line: "ticktime=2000", want: "zoo.cfg:8: unknown key \"ticktime\" has no effect; did you mean tickTime?"},
		{line: "maxClientCxns=0", want: "did you mean maxClientCnxns?"},
		{line: "purgeInterval=1", want: "did you mean autopurge.purgeInterval?"},
		{line: "sever.4=d:2888:3888", want: "did you mean server.4?"},
		{line: "jute.maxBuffer=1", want: "did you mean -Djute.maxbuffer?"},
		{line: "colour=\\u001b[31m", want: `unknown key "colour" has no effect`},
		{line: "a\\u001b[31m=red", want: `"a\x1b[31m"`},
		{line: "skipACL=true", want: "the default applies; write yes or no"},
		{line: "extendedTypesEnabled=yes", want: "counts as false"},
		{line: `dataLogDir="log"`, want: "the quotes are part of the value"},
		{line: `dataLogDir=C:\temp`, want: "with a control character"},
		{line: "dataLogDir=café", want: `read as ISO-8859-1, as Apache reads it, so the value is "cafÃ©"`},
		{line: "dataLogDir=log\u00a0", want: "read as ISO-8859-1"},
		{line: "snapshot.compression.method=gzip", want: "write gz, snappy or nothing"},
		{line: "4lw.commands.whitelist=ruok mntr", want: "with commas"},
		{define: "readonlymode.enabled=true", want: "set localSessionsEnabled=true"},
		{line: "server.4=c:2888:3888", want: "server.3 and server.4 both use c:2888"},
		{line: "DigestAuthenticationProvider.superDigest=super:plain", want: "can match no password"},
		{define: "jute.maxbuffer=4M", want: "command line: jute.maxbuffer is \"4M\", so the default applies"},
		{define: "zookeeper.jute.maxbuffer=1", want: "use -Djute.maxbuffer"},
		{define: "skipACL=yes", want: "use -Dzookeeper.skipACL"},
		{define: "zookeeper.tickTime=1", want: "use tickTime in zoo.cfg"},
		{define: "zookeeper.forcesync=no", want: "did you mean -Dzookeeper.forceSync?"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			r := loadText(t, ensemble+tc.line, strings.Fields(tc.define)...)
			wantProblems(t, r.Errors)
			wantProblems(t, r.Warnings, tc.want)
		})
	}
}

func TestMissingFeaturesRefuseToStart(t *testing.T) {
	for _, setting := range strings.Fields(`authProvider.x=com.example.Auth -Dzookeeper.authProvider.1=x
		oraclePath=/o observerMasterPort=2191 emulate353TTLNodes=true`) {
		t.Run(setting, func(t *testing.T) {
			text, defines := ensemble+setting, []string(nil)
			if define, ok := strings.CutPrefix(setting, "-D"); ok {
				text, defines = ensemble, []string{define}
			}
			r := loadText(t, text, defines...)
			wantProblems(t, r.Errors, "zooid does not support")
			if !slices.ContainsFunc(r.Settings, func(s Setting) bool { return s.Treatment == Refused && s.Reason != "" }) {
				t.Errorf("none of %v is marked as refused", r.Settings)
			}
		})
	}
}

func TestHarmlessSettingsPassInSilence(t *testing.T) {
	r := loadText(t, ensemble+`sslQuorum=false
reconfigEnabled=False
observerMasterPort=0
admin.enableServer=false
admin.serverPort=8080
ssl.keyStore.location=/x
globalOutstandingLimit=10
server.4 = d : 2888 : 3888 : observer ; 2181
`, "zookeeper.log.dir=/logs", "com.sun.management.jmxremote", "java.net.preferIPv4Stack=true", "readonlymode.enabled=false")
	wantProblems(t, append(r.Errors, r.Warnings...))
}

func TestPrecedenceAndOrigins(t *testing.T) {
	enter(t, "")
	write(t, "zoo.cfg", standalone+"snapCount=4")
	r, err := Load(Sources{
		File:    "zoo.cfg",
		Defines: []string{"zookeeper.snapCount=3", "zookeeper.maxCnxns=3"},
		Getenv: func(name string) string {
			return map[string]string{
				"JVMFLAGS":        "-Xmx1g -Dzookeeper.maxCnxns=2\n\t-Djute.maxbuffer=0x200000",
				"SERVER_JVMFLAGS": "-Djute.maxbuffer=1 -Dzookeeper.forceSync=no",
			}[name]
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if c := r.Config; c.SnapCount != 4 || c.MaxCnxns != 3 || c.MaxBuffer != 2<<20 || c.MaxBufferExtra != 2<<20 || c.ForceSync {
		t.Errorf("got %+v", c)
	}
	want := map[string]string{
		"dataDir": "zoo.cfg:1", "clientPort": "zoo.cfg:2", "snapCount": "zoo.cfg:3",
		"maxCnxns": "command line", "jute.maxbuffer": "JVMFLAGS", "forceSync": "SERVER_JVMFLAGS",
	}
	for _, s := range r.Settings {
		if s.Origin.String() != want[s.Key] {
			t.Errorf("%v, want it from %s", s, want[s.Key])
		}
	}
	wantProblems(t, r.Warnings)
}

func TestWithoutAFile(t *testing.T) {
	enter(t, "")
	r, err := Load(Sources{Defines: []string{"zookeeper.extendedTypesEnabled=false"}})
	if err != nil {
		t.Fatal(err)
	}
	c := r.Config
	if c.ClientAddr != "127.0.0.1:2181" || c.DataDir != "zooid-data" || c.MaxClientCnxns != 0 || c.PurgeInterval == 0 ||
		!slices.Contains(c.FourLetterWords, "*") || !c.ForceSync || c.ExtendedTypes {
		t.Errorf("got %+v", c)
	}
}

func TestSilenceLimit(t *testing.T) {
	for lines, want := range map[string]time.Duration{
		"":                         time.Second,
		"zooid.silenceLimit=3000":  3 * time.Second,
		"zooid.silenceLimit=10":    200 * time.Millisecond,
		"zooid.silenceLimit=99000": 15 * time.Second,
		"tickTime=20":              100 * time.Millisecond,
	} {
		t.Run(lines, func(t *testing.T) {
			if got := loadText(t, ensemble+lines).Config.SilenceLimit; got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestMyID(t *testing.T) {
	for myid, want := range map[string][]string{
		"\ufeff 2 \r\nrest": nil,
		"\n2":               {"data/myid:1: this is no server id"},
		"server.2":          {"data/myid:1: this is no server id"},
		"255":               {"choose one up to 254"},
	} {
		t.Run(myid, func(t *testing.T) {
			enter(t, myid)
			write(t, "zoo.cfg", ensemble+"server.255=d:1:2\nextendedTypesEnabled=true")
			r, _ := Load(Sources{File: "zoo.cfg"})
			wantProblems(t, r.Errors, want...)
		})
	}
}

func TestDynamicFileHoldsTheServersAndNothingElse(t *testing.T) {
	enter(t, "1")
	write(t, "zoo.cfg", standalone+"dynamicConfigFile=members\nserver.2=b:1:2\ninitLimit=10\nsyncLimit=5")
	write(t, "members", "server.1=a:1:2\nversion=5")
	r, _ := Load(Sources{File: "zoo.cfg"})
	wantProblems(t, r.Errors, "zoo.cfg:4: \"server.2\" cannot stand beside", "members:2: a dynamic file holds only")
}

func TestSecretsAreNeverShown(t *testing.T) {
	r := loadText(t, ensemble+`ssl.keyStore.password=hunter2#\q
ssl.keyStore.password="hunter2
ssl.keystore.pasword=hunter2
sssl.keyStore.pasword=hunter2
SASLAuthenticationProvider.superPassword="hunter2
authProvider.pasword=hunter2#
zookeeper.ssl.keyStore.password=hunter2
DigestAuthenticationProvider.superDigest=super:hunter2
hunter2
tickTime=2000\
ssl.trustStore.password=hunter2
server.4=d:1:2 ssl.trustStore.password=hunter2
`, "zookeeper.superDigest=hunter2", "javax.net.ssl.keyStorePassword=hunter2", "ssl.keyStore.password=hunter2")
	if text := fmt.Sprint(r.Errors, r.Warnings, r.Settings); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}
