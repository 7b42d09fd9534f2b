package zab_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// run carries out one command of a script. testdata/README.md lists the commands.
func (c *cluster) run(words []string) {
	name, args := words[0], words[1:]
	switch name {
	case "quietly":
		c.quiet = true
		c.run(args)
		c.quiet = false
	case "cluster":
		c.create(args)
	case "status":
		for _, s := range c.servers {
			s.printf("%s", s.status())
		}

	case "deliver":
		if len(args) == 0 {
			repeat(c.deliverOldest)
		}
		for _, route := range args {
			from, to, _ := strings.Cut(route, "->")
			c.deliverBetween(c.server(from), c.server(to))
		}
	case "stabilize":
		c.stabilize()
	case "tick":
		d, err := time.ParseDuration(args[0])
		if err != nil {
			failf("%v", err)
		}
		c.tick(d)

	case "cut":
		c.cut(c.server(args[0]), c.server(args[1]))
	case "isolate":
		for _, other := range c.servers {
			c.cut(c.server(args[0]), other)
		}
	case "heal":
		clear(c.cuts)

	case "write":
		for _, value := range args[1:] {
			c.server(args[0]).forward(wire.OpSetData, value)
		}
	case "reconfig":
		c.server(args[0]).forward(wire.OpReconfig, strings.Join(args[1:], " "))
	case "foreign":
		c.server(args[0]).loadForeign(args[1:])

	default:
		command, ok := serverCommands[name]
		if !ok || len(args) == 0 {
			failf("%q is not a command, or lacks a server", name)
		}
		for _, id := range args {
			command(c.server(id))
		}
	}
}

// serverCommands take a list of servers, and act on each in turn.
var serverCommands = map[string]func(*server){
	"start":   (*server).start,
	"stop":    (*server).stop,
	"crash":   (*server).crash,
	"wipe":    (*server).wipe,
	"sync":    (*server).sync,
	"disk":    func(s *server) { s.finishWrite() },
	"compact": func(s *server) { s.running().compact() },
}

func (c *cluster) create(args []string) {
	c.cuts, c.members = map[[2]*server]bool{}, &quorum.Membership{}
	add := func(observer bool) {
		id := int64(len(c.servers) + 1)
		c.servers = append(c.servers, &server{cluster: c, id: id})
		c.members.Members = append(c.members.Members, member(id, observer))
	}
	for range number(args[0]) {
		add(false)
	}
	for _, option := range args[1:] {
		switch option {
		case "+observer":
			add(true)
		case "+reconfig":
			c.reconfig = true
		default:
			failf("%q is not an option of cluster", option)
		}
	}
}

func (c *cluster) server(id string) *server {
	n := number(id)
	if n < 1 || n > int64(len(c.servers)) {
		failf("there is no server %d", n)
	}
	return c.servers[n-1]
}

func number(word string) int64 {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		failf("%q is not a number", word)
	}
	return n
}

func (s *server) forward(op wire.Op, body string) {
	p := s.serving()
	s.turn(func() { p.node.Forward(&wire.Request{Op: op, Body: []byte(body)}) })
}

func (s *server) sync() {
	p := s.serving()
	s.turn(func() {
		p.node.Sync(&wire.Request{Op: wire.OpSync}, func() { s.printf("sync returns at %v", p.applied) })
	})
}

func (s *server) wipe() {
	if s.process != nil {
		failf("server %d is running", s.id)
	}
	s.files = files{}
}

// loadForeign gives the server the files of another ensemble, which committed the given values
// in its epoch 1.
func (s *server) loadForeign(values []string) {
	s.wipe()
	for i, value := range values {
		// Servers tell the histories of two ensembles apart by the headers of their txns, so give
		// these txns a time that no txn of this cluster has.
		header := txn.Header{Zxid: txn.MakeZxid(1, uint32(i+1)), Time: -1, Type: wire.OpSetData}
		s.files.txns = append(s.files.txns, encodeTxn(header, value))
	}
	s.files.accepted, s.files.current, s.files.committed = 1, 1, s.files.txns.last()
}

// status describes what the server is doing, and what is durable on its disk.
func (s *server) status() string {
	f := &s.files
	mode, notes := "down", []string{}
	if p := s.process; p != nil {
		status := p.node.Status()
		mode = status.Mode
		switch {
		case status.StaysOut:
			mode = "stays out"
		case mode == "":
			mode = "not serving"
		case p.leaseEnd <= s.cluster.now:
			notes = append(notes, "(no serving lease)")
		}
	}
	stored := fmt.Sprintf("%-11s acceptedEpoch=%d currentEpoch=%d history=%v", mode, f.accepted, f.current, f.txns)
	return strings.Join(slices.Insert(notes, 0, stored), " ")
}
