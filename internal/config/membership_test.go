package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/core/quorum"
)

func parse(t *testing.T, text string) *quorum.Membership {
	t.Helper()
	m, err := ParseMembership(text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAQuorumOfGroupsIsMostOfTheWeightInMostOfThem(t *testing.T) {
	m := parse(t, "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\nserver.4=d:1:2\nserver.5=e:1:2\nserver.6=f:1:2\n"+
		"group.1=1:2:3\ngroup.2=4\ngroup.3=5\ngroup.4=6\nweight.1=3\nweight.6=0")
	for _, tc := range []struct {
		ids  []int64
		want bool
	}{{[]int64{1, 4}, true}, {[]int64{4, 5}, true}, {[]int64{2, 3, 4, 6}, false}, {[]int64{1, 2, 3, 6}, false}} {
		if got := m.Quorum(func(id int64) bool { return slices.Contains(tc.ids, id) }); got != tc.want {
			t.Errorf("%v: got %v", tc.ids, got)
		}
	}
	if again := parse(t, m.Text()); m.CanLead(6) || !slices.Equal(again.Members, m.Members) {
		t.Errorf("%s came back as %v", m.Text(), again)
	}
}

func TestBadGroupsAndAddresses(t *testing.T) {
	for lines, want := range map[string]string{
		"group.1=1:2":                              "server 3 is in no group",
		"group.1=1:2:3\ngroup.2=3":                 "already in the group at zoo.cfg:8",
		"group.1=1:2:3:9":                          "there is no server.9",
		"server.4=d:1:2|e:1:2":                     "set multiAddress.enabled=true",
		"server.4=d:1:2:observer\ngroup.1=1:2:3:4": "cannot vote in a group",
		"zooid.sessionSecretStage=issue":           "add zooid.sessionSecretFile",
		"zooid.sessionSecretFile=data/myid":        "at least 16 characters",
	} {
		t.Run(want, func(t *testing.T) { wantProblems(t, loadText(t, ensemble+lines).Errors, want) })
	}
}

func TestChange(t *testing.T) {
	from := parse(t, "server.1=a:1:2;3\nserver.2=b:1:2;3\nserver.3=c:1:2;3")
	cfg := &Config{Reconfig: Reconfig{MinVoters: 2}}
	for want, change := range map[string]Change{
		"server.3=d:1:2:observer;0.0.0.0:3\nversion=a":   {Joining: "server.3=d:1:2:observer;3"},
		"server.3=c:1:2:participant;0.0.0.0:3\nserver.4": {Joining: "4=d:1:2;3", Leaving: " 1, 9"},
		"group.1=1:2\nweight.1=1":                        {NewMembers: []byte("server.1=a:1:2;3,server.2=b:1:2;3,group.1=1:2")},
		"would have no client port":                      {NewMembers: []byte("server.1=a:1:2,server.2=b:1:2")},
		"give its client port":                           {Joining: "server.4=d:1:2"},
		"would both use a:1":                             {Joining: "server.4=a:1:5;3"},
		"fewer than 2 participants":                      {Leaving: "1,2"},
		"is no server id":                                {Leaving: "one"},
		"need multiAddress.enabled":                      {Joining: "server.4=d:1:2|e:1:2;3"},
		"is no server, group or weight":                  {NewMembers: []byte("dataDir=/")},
	} {
		var got string
		if m, err := change.Apply(from, 10, cfg); err != nil {
			got = err.Error()
		} else {
			got = m.Text()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v gave %q, want %q", change, got, want)
		}
	}
}

func TestASavedMembershipLoadsAgain(t *testing.T) {
	original := "# mine\r\n" + ensemble + "reconfigEnabled=true\ndataLogDir=C:\\\\l\\u00f6gs\n"
	first := loadText(t, original).Config
	active := parse(t, "server.2=b:1:2\nserver.3=c:1:2\nversion=100000005")
	next := parse(t, "server.1=a:2888:3888;2181\nserver.2=b:1:2\nversion=100000009")
	for _, step := range [][2]*quorum.Membership{{active, nil}, {active, next}, {next, nil}} {
		if err := first.Reconfig.Save(first.Self(), step[0], step[1], func(err error) { t.Error(err) }); err != nil {
			t.Fatal(err)
		}
		r, err := Load(Sources{File: "zoo.cfg"})
		if err != nil {
			t.Fatal(err)
		}
		c := r.Config
		if c.Membership().Text() != step[0].Text() || (c.Reconfig.Next == nil) != (step[1] == nil) ||
			c.Self().QuorumAddr != "a:2888" || c.DataLogDir != first.DataLogDir || c.ClientAddr != ":2181" {
			t.Errorf("got %+v", c)
		}
	}
	backup, _ := os.ReadFile("zoo.cfg.bak")
	if info, err := os.Stat("zoo.cfg"); err != nil || info.Mode().Perm() != 0o600 || string(backup) != original {
		t.Errorf("zoo.cfg is %v (%v), and its backup %q", info, err, backup)
	}
}

func TestLineWithASecureClientPort(t *testing.T) {
	const text = "server.1=a:1:2:participant;0.0.0.0:3;0.0.0.0:4\nserver.2=b:1:2:participant;;b:4\nversion=a"
	m := parse(t, "server.1=a:1:2;3;4\nserver.2=b:1:2;;b:4\nversion=a")
	if m.Text() != text {
		t.Errorf("got %s", m.Text())
	}
	cfg := &Config{Reconfig: Reconfig{MinVoters: 2}}
	if next, err := (Change{Joining: "server.3=c:1:2;3"}).Apply(m, 11, cfg); err != nil || !slices.Equal(next.Members[:2], m.Members) {
		t.Errorf("adding a server gave %v, %v", next, err)
	}
	if _, err := (Change{Joining: "server.3=c:1:2;3;4"}).Apply(m, 11, cfg); err == nil {
		t.Error("a line that other servers may misread was added")
	}

	const own = "dataDir=data\ninitLimit=5\nsyncLimit=2\nssl.keyStore.location=k\nssl.clientAuth=none\nserver.1=a:1:2;;2281\nserver.2=b:1:2\n"
	r := loadText(t, own)
	wantProblems(t, r.Errors)
	if r.Config.TLS.SecureClientAddr != ":2281" || r.Config.TLS.Clients == nil || r.Config.ClientAddr != "" {
		t.Errorf("got %+v", r.Config)
	}
	write(t, "zoo.cfg", own+"secureClientPort=2282")
	r, _ = Load(Sources{File: "zoo.cfg"})
	wantProblems(t, r.Errors, "make them agree")
}

func TestMembershipInTheDataDirectoryHoldsUntilTheListIsEdited(t *testing.T) {
	loadText(t, "")
	sample, err := os.ReadFile("membership-1/" + fallbackName)
	if err != nil {
		t.Fatal(err)
	}
	load := func(fallback, more string) *Report {
		write(t, "data/"+fallbackName, fallback)
		write(t, "zoo.cfg", ensemble+"reconfigEnabled=true\n"+more)
		r, _ := Load(Sources{File: "zoo.cfg"})
		return r
	}
	r := load(string(sample), "")
	wantProblems(t, r.Warnings, "overrules")
	if c := r.Config; c.MembershipVersion != 0x100000005 || len(c.Members) != 2 || c.Reconfig.Next.Version != 0x100000009 || c.Self().QuorumAddr != "a:2888" {
		t.Errorf("got %+v", c)
	}
	if c := load(string(sample), "server.4=d:1:2").Config; c.MembershipVersion != 0 || len(c.Members) != 4 || c.Reconfig.Next != nil {
		t.Errorf("with another list in zoo.cfg, got %+v", c)
	}
	wantProblems(t, load(string(sample[:100]), "").Errors, "remove this file")
	wantProblems(t, load(`{"format": 2}`, "").Errors, "a later release")
}
