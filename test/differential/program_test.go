//go:build interop

package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	clients         = 3
	stepsPerProgram = 150
)

type action string

const (
	open                 action = "opens a session"
	send                 action = "sends"
	sendUndecodableWrite action = "sends an undecodable write"
	sendFatal            action = "sends what ends the connection"
	drop                 action = "drops the connection"
	resume               action = "resumes"
	resumeRefused        action = "tries to resume in vain"
	closeSession         action = "sends, and closes the session"
)

// A step is what one client does while the other clients wait. If two clients acted at once
// they would race, and Apache and zooid could differ although both were correct.
type step struct {
	client   int
	action   action
	requests []request

	server        int // which follower to dial
	timeout       int32
	oldHello      bool // send the handshake without its final readOnly byte
	wrongPassword bool
	watches       rawclient.Watches // the watches that a resume restores
}

type request struct {
	rawclient.Request
	entries []wire.Op // the opcodes of the entries, if the request is a multi
}

func (s step) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "client %d %s", s.client, s.action)
	if s.action == resume {
		fmt.Fprintf(&b, " with watches %+q", s.watches)
	}
	for i, req := range s.requests {
		fmt.Fprintf(&b, "\n  #%d op %d %+q", i, req.Op, req.Body)
	}
	return b.String()
}

type clientState int

const (
	unborn clientState = iota
	connected
	disconnected
	closed
)

// A generator makes a program, a random sequence of requests, from a seed alone, without
// looking at any reply. It picks from only a few paths, so that requests often touch the same
// znodes.
type generator struct {
	*rand.Rand
	root     string
	ensemble bool
	client   int
	states   [clients]clientState
	// The array `connections` holds the serial number of each client's latest connection. The
	// counter `dials` supplies those numbers.
	connections [clients]int
	dials       int
}

func generate(seed uint64, ensemble bool) []step {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), root: fmt.Sprintf("/p%d", seed), ensemble: ensemble}
	program := []step{g.next(), g.step(send, plain(rawclient.Create(g.root, nil, wire.Persistent)))}
	for range stepsPerProgram {
		g.client = g.IntN(clients)
		program = append(program, g.next())
	}
	for g.client = range clients {
		if g.states[g.client] == disconnected {
			program = append(program, g.connect(resume))
		}
		if g.states[g.client] == connected {
			program = append(program, g.close())
		}
	}
	return program
}

func (g *generator) next() step {
	switch state := g.states[g.client]; {
	case state == connected:
		return g.whileConnected()
	case state != unborn && g.oneIn(4):
		s := g.step(resumeRefused)
		s.server, s.wrongPassword = g.IntN(2), state == disconnected
		return s
	case state == disconnected:
		return g.connect(resume)
	default:
		return g.connect(open)
	}
}

func (g *generator) whileConnected() step {
	switch n := g.IntN(100); {
	case n < 4:
		g.states[g.client] = disconnected
		return g.step(drop)
	case n < 6:
		g.states[g.client] = disconnected
		return g.step(sendFatal, g.fatalRequest())
	case n < 9:
		return g.close()
	case n < 11 && !stallsApache(g.ensemble):
		return g.step(sendUndecodableWrite, g.undecodableWrite())
	default:
		return g.step(send, g.batch()...)
	}
}

func (g *generator) step(a action, requests ...request) step {
	return step{client: g.client, action: a, requests: requests}
}

func (g *generator) connect(a action) step {
	g.dials++
	g.states[g.client], g.connections[g.client] = connected, g.dials
	s := g.step(a)
	s.server, s.oldHello = g.IntN(2), g.oneIn(3)
	s.timeout = pick[int32](g, 100_000, 120_000, 1<<31-1)
	if a == resume {
		s.watches = g.watches()
	}
	return s
}

func (g *generator) close() step {
	g.states[g.client] = closed
	return g.step(closeSession, append(g.batch(), plain(rawclient.CloseSession()))...)
}

func (g *generator) batch() []request {
	var batch []request
	for size := pick(g, 1, 2, 5, 10, 30); len(batch) < size; {
		req := g.request()
		if startsBatch(req.Op) && len(batch) > 0 {
			continue
		}
		batch = append(batch, req)
		if endsBatch(req.Op) {
			break
		}
	}
	return batch
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func plain(req rawclient.Request) request { return request{Request: req} }
