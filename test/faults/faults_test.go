package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "picks the faults, their victims and the clients' calls")
	rounds = flag.Int("rounds", 2*len(faults), "faults for each ensemble")
)

// A scene is an ensemble that is divided into two groups for one fault: the victims,
// which are a minority, and the others.
type scene struct {
	*cluster.Cluster
	t               *testing.T
	victims, others []*cluster.Server
}

// A fault is one way to harm a minority of the servers, those in scene.victims. The other
// servers must remain able to serve. Afterwards, the caller restarts or resumes the harmed
// servers, and heals the network.
type fault struct {
	name    string
	inflict func(scene)
}

var faults = []fault{
	{"kill", func(s scene) { kill(s.victims) }},
	{"kill all, and start a bare majority", func(s scene) {
		kill(s.Servers)
		s.revive(s.others)
	}},
	{"pause", scene.pause},
	{"cut off", scene.split},
	{"cut off, and hang up on the others", scene.splitAndHangUp},
	{"mute", func(s scene) { s.eachPair(s.Network.Cut) }},
	{"deafen", func(s scene) { s.eachPair(func(victim, other *cluster.Server) { s.Network.Cut(other, victim) }) }},
}

func kill(servers []*cluster.Server) {
	for _, s := range servers {
		s.Kill()
	}
}

func (s scene) pause() {
	for _, victim := range s.victims {
		harness.Check(s.t, victim.Pause())
	}
}

func (s scene) split() { s.Network.Split(s.victims, s.others) }

// splitAndHangUp cuts off the servers in s.victims, and makes the other servers see their
// connections to them close. The other servers then start an election at once, while the
// cut-off servers may still answer clients, because their serving leases have not run out.
func (s scene) splitAndHangUp() {
	s.split()
	s.eachPair(s.Network.HangUp)
}

func (s scene) eachPair(do func(victim, other *cluster.Server)) {
	for _, victim := range s.victims {
		for _, other := range s.others {
			do(victim, other)
		}
	}
}

func (s scene) revive(servers []*cluster.Server) {
	for _, server := range servers {
		if server.Pid() == 0 {
			harness.Check(s.t, server.Start())
		} else {
			harness.Check(s.t, server.Resume())
		}
	}
}

// divide picks a random minority of the servers to suffer the next fault. Three times out of
// four, that minority includes the leader.
func divide(t *testing.T, c *cluster.Cluster, leader *cluster.Server, random *rand.Rand) scene {
	order := c.VotersBut(leader)
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if random.IntN(4) == 0 {
		order = append(order, leader)
	} else {
		order = slices.Insert(order, 0, leader)
	}
	n := 1 + random.IntN((len(order)-1)/2)
	return scene{c, t, order[:n], order[n:]}
}

// testLinearizable injects one fault in each round, and checks the clients' history at the
// end. Each fault occurs once in every len(faults) rounds. If the argument `leaders` lists
// kinds of server, each fault is repeated under a leader of each kind.
func testLinearizable(t *testing.T, kinds []cluster.Kind, rounds int, leaders ...cluster.Kind) {
	var keys []string
	for i := range rounds * keysPerRound {
		keys = append(keys, keyName(i/keysPerRound, i%keysPerRound))
	}
	t.Logf("-seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, uint64(len(kinds))<<32))
	c := start(t, kinds, shortTimeouts(), keys...)
	l := startLoad(t, c, *seed)
	var order []int
	turns := max(1, len(leaders))
	for round := range rounds {
		if round%(turns*len(faults)) == 0 {
			order = random.Perm(len(faults))
		}
		l.round.Store(int64(round))
		l.awaitProgress(c.Servers)
		leader := harness.AwaitLeader(t, c)
		if len(leaders) > 0 {
			kind := leaders[round%turns]
			harness.Eventually(t, fmt.Sprintf("%s leads, and every server takes writes", kind), func() bool {
				leader = electKind(t, c, kind)
				l.awaitProgress(c.Servers)
				return leader.Leads()
			})
		}
		f, s := faults[order[round/turns%len(faults)]], divide(t, c, leader, random)
		t.Logf("%v, round %d, under %v: %s: %v", time.Since(l.began).Round(time.Millisecond), round, leader, f.name, s.victims)
		f.inflict(s)
		// A third of the faults end early, which is often in the middle of an election.
		if early, lasts := random.IntN(3) == 0, random.IntN(700); early {
			time.Sleep(time.Duration(lasts) * time.Millisecond)
		} else {
			l.awaitProgress(s.others)
		}
		t.Logf("%v, healing", time.Since(l.began).Round(time.Millisecond))
		s.revive(s.victims)
		c.Network.Heal()
		l.awaitProgress(c.Servers)
	}
	l.finish(c.Servers, keys)

	outcomes := map[string]int{}
	for _, op := range l.history {
		outcomes[fmt.Sprintf("%s, %s", op.Input.(call).verb, op.Output.(result).outcome)]++
	}
	t.Logf("checking %d calls: %v", len(l.history), outcomes)
	harness.Check(t, verify(l.history))
	harness.Check(t, c.Complaints())
}

func TestLinearizableThroughFaults(t *testing.T) {
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size, " servers"), func(t *testing.T) {
			t.Parallel()
			testLinearizable(t, cluster.Zooid.Times(size), *rounds)
		})
	}
}
