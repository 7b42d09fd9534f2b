package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// An unfriendlyLoad is one way in which legal clients can be hard on a server.
type unfriendlyLoad struct {
	name    string
	dataset dataset
	// prepare gets the servers into the state that the load needs, and adds its clients.
	prepare func(*crowd) error
}

func unfriendlyLoads() []unfriendlyLoad {
	few, many, large := classic(), dataset{1_000_000, tagSize}, dataset{100, 1_000_000}
	first := nodePath(0)
	get, list := rawclient.GetData(first, false), rawclient.GetChildren(root, false)
	set := func(size int) rawclient.Request {
		return rawclient.SetData(first, make([]byte, size), rawclient.AnyVersion)
	}
	send := func(clients, depth int, requests ...rawclient.Request) func(*crowd) error {
		return func(cr *crowd) error { return cr.add(clients, habit{depth: depth}, requests...) }
	}
	return []unfriendlyLoad{
		{"nothing", few, func(*crowd) error { return nil }},

		{"small reads", few, send(100, 2000, get, rawclient.Exists(first, true), rawclient.GetACL(first))},
		{"large reads", large, readLargeValues(0)},
		{"slow readers", large, readLargeValues(2_000_000)},
		{"slower readers", large, readLargeValues(500_000)},
		{"deaf readers", few, func(cr *crowd) error { return cr.add(100, habit{depth: 10_000, rate: -1}, get, list) }},
		{"counts of a million", many, send(1, 500, rawclient.OnPath(wire.OpGetAllChildrenNumber, root))},
		{"lists of a million", many, send(10, 10, list)},
		{"multiReads", few, send(10, 2, rawclient.MultiRead(slices.Repeat([]rawclient.Request{get}, 20_000)...))},
		{"lists of ephemerals", few, listEphemerals},
		{"long ACLs", few, readBehindLongACL},
		{"auths and pings", few, send(100, 500, rawclient.Auth("digest", "user:password"), rawclient.Ping(), rawclient.Request{Op: wire.OpWhoAmI})},

		{"small writes", few, send(100, 1000, set(1024))},
		{"large writes", few, send(100, 2, set(1_000_000))},
		{"multis", few, send(100, 2, rawclient.Multi(slices.Repeat([]rawclient.Request{set(0)}, 20_000)...))},
		{"reads behind writes", few, send(10, 1, slices.Concat([]rawclient.Request{set(0), set(1_000_000)}, slices.Repeat([]rawclient.Request{get}, 100))...)},
		{"creates and deletes", few, send(100, 300, rawclient.Create("/x", nil, wire.Ephemeral),
			rawclient.SetACL("/x", wire.WorldACL(wire.PermRead), rawclient.AnyVersion), rawclient.Delete("/x", rawclient.AnyVersion))},
		{"syncs", few, send(100, 1000, rawclient.Sync())},
		{"new sessions", few, openAndCloseSessions},
		{"a huge session ends", few, endHugeSession(0)},

		{"it ends, with watchers", few, endHugeSession(100)},
		{"watched writes", few, watchEveryWrite},
		{"setWatches", few, restoreWatches},
		{"a million watches end", many, dropWatches},

		{"admin commands", few, askEverything},
	}
}

// keeperLoads returns the loads in ClickHouse Keeper's dialect, which Apache lacks.
func keeperLoads() []unfriendlyLoad {
	const noLimit = math.MaxUint32
	few, many, large := classic(), dataset{1_000_000, tagSize}, dataset{50, 1_000_000}
	send := func(clients, depth int, requests ...rawclient.Request) func(*crowd) error {
		return func(cr *crowd) error { return cr.add(clients, habit{depth: depth}, requests...) }
	}
	first := nodePath(0)
	checks := []rawclient.Request{rawclient.CreateIfNotExists(first, nil, wire.Persistent), rawclient.CheckNotExists("/absent", 0), rawclient.TryRemove(root, 0)}
	return []unfriendlyLoad{
		{"keeper filtered lists", many, send(10, 10, rawclient.FilteredList(root, wire.PersistentChildren, false))},
		{"keeper recursive lists", many, send(10, 10, rawclient.ListRecursive(root, noLimit))},
		{"keeper lists with data", large, send(10, 10, rawclient.ListWithData(root, wire.AllChildren, false, true, true))},
		{"keeper watching multiReads", few, send(10, 2, rawclient.MultiRead(slices.Repeat([]rawclient.Request{rawclient.Exists(first, true)}, 20_000)...))},
		{"keeper idle multis", few, send(100, 2, rawclient.Multi(slices.Repeat(checks, 5000)...))},
		{"keeper recursive removes", few, removeSubtrees(rawclient.RemoveRecursive("/doomed", noLimit), true)},
		{"keeper undone removes", few, removeSubtrees(rawclient.Multi(rawclient.RemoveRecursive("/doomed", noLimit), rawclient.Check("/absent", 0)), false)},
	}
}

// removeSubtrees has clients keep sending a request that removes the largest subtree that one request may.
// If `rebuild` is true, they create the subtree again each time.
func removeSubtrees(remove rawclient.Request, rebuild bool) func(*crowd) error {
	return func(cr *crowd) error {
		creates := []rawclient.Request{rawclient.CreateIfNotExists("/doomed", nil, wire.Persistent)}
		for i := range cr.scaled(wire.MaxRemoved - 1) {
			creates = append(creates, rawclient.CreateIfNotExists(fmt.Sprint("/doomed/", i), nil, wire.Persistent))
		}
		build, round := rawclient.Multi(creates...), []rawclient.Request{remove}
		if rebuild {
			round = append(round, build)
		}
		return errors.Join(cr.setUp(build), cr.add(10, habit{depth: 10}, round...))
	}
}

// readLargeValues has 100 clients pipeline reads of values of 1 MB, and take them at the given rate.
func readLargeValues(rate int) func(*crowd) error {
	return func(cr *crowd) (err error) {
		nodes := cr.scaled(100)
		for i := 0; i < nodes && err == nil; i++ {
			err = cr.add(cr.divisor, habit{depth: 100, rate: rate}, rawclient.GetData(nodePath(i), false))
		}
		return err
	}
}

// ownEphemerals opens a session that owns 200,000 ephemeral nodes.
func (cr *crowd) ownEphemerals() (*rawclient.Conn, error) {
	conn, err := cr.join()
	if err != nil {
		return nil, err
	}
	err = stream(conn, cr.scaled(200_000), func(i int) rawclient.Request {
		return rawclient.Create(fmt.Sprintf("%s/member-%07d", nodePath(0), i), nil, wire.Ephemeral)
	})
	return conn, errors.Join(err, cr.setUp())
}

func listEphemerals(cr *crowd) error {
	conn, err := cr.ownEphemerals()
	if err == nil {
		cr.addJob(conn, habit{depth: 100}, rawclient.OnPath(wire.OpGetEphemerals, "/").Append(nil, 1), 1)
	}
	return err
}

func readBehindLongACL(cr *crowd) error {
	var entries []wire.ACLEntry
	for i := range 20_000 {
		entries = append(entries, wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte("ip"), ID: fmt.Appendf(nil, "10.0.%d.%d", i/256, i%256)})
	}
	if err := cr.setUp(rawclient.CreateWithACL("/guarded", nil, wire.NewACL(entries...))); err != nil {
		return err
	}
	return cr.add(10, habit{depth: 500}, rawclient.GetData("/guarded", false), rawclient.SetData("/guarded", nil, rawclient.AnyVersion))
}

func openAndCloseSessions(cr *crowd) error {
	cr.repeat(100, func(s *cluster.Server) error {
		return withSession(s.Addr(), func(conn *rawclient.Conn) error {
			_, err := succeed(conn, rawclient.CloseSession())
			return err
		})
	})
	return nil
}

// addWatchers adds clients that have a recursive watch on the dataset, and read its events.
func (cr *crowd) addWatchers(n int) error {
	for range cr.size(n) {
		conn, err := cr.join()
		if err == nil {
			_, err = succeed(conn, rawclient.AddWatch(root, rawclient.RecursiveMode))
		}
		if err != nil {
			return err
		}
		cr.addJob(conn, habit{once: true}, nil, 0)
	}
	return nil
}

func endHugeSession(watchers int) func(*crowd) error {
	return func(cr *crowd) error {
		conn, err := cr.ownEphemerals()
		if err == nil && watchers > 0 {
			err = cr.addWatchers(watchers)
		}
		cr.jobs = append(cr.jobs, func(context.Context) {
			if _, err := succeed(conn, rawclient.CloseSession()); err == nil {
				cr.answered.Add(1)
			}
		})
		return err
	}
}

func watchEveryWrite(cr *crowd) error {
	return errors.Join(cr.addWatchers(100), cr.add(1, habit{depth: 1000}, rawclient.SetData(nodePath(0), nil, rawclient.AnyVersion)))
}

func restoreWatches(cr *crowd) error {
	var absent []string
	for i := range cr.scaled(40_000) {
		absent = append(absent, fmt.Sprint("/absent/", i))
	}
	return cr.add(10, habit{depth: 2}, rawclient.SetWatches(0, rawclient.Watches{Exist: absent}))
}

func (cr *crowd) watchMany(count int) (*rawclient.Conn, error) {
	conn, err := cr.join()
	if err != nil {
		return nil, err
	}
	return conn, stream(conn, count, func(i int) rawclient.Request { return rawclient.Exists(nodePath(i), true) })
}

func dropWatches(cr *crowd) error {
	conn, err := cr.watchMany(cr.scaled(1_000_000))
	cr.jobs = append(cr.jobs, func(context.Context) {
		conn.Close()
		cr.answered.Add(1)
	})
	return err
}

// askEverything repeats every four-letter word, and zooid's HTTP pages, on servers that have many
// sessions, ephemeral nodes and watches to report.
func askEverything(cr *crowd) error {
	_, err := cr.ownEphemerals()
	for i := 0; i < cr.scaled(2000) && err == nil; i++ {
		_, err = cr.watchMany(cr.scaled(100))
	}
	for word := range strings.FieldsSeq("ruok srvr stat mntr conf envi isro cons crst dirs dump gtmk hash srst wchc wchp wchs") {
		cr.repeat(3, func(s *cluster.Server) error {
			_, err := s.Word(word)
			return err
		})
	}
	if cr.contender != zooid {
		return err
	}
	for page := range strings.FieldsSeq("/metrics /readyz /commands/monitor /commands/connections /commands/dump /commands/watches") {
		cr.repeat(3, func(s *cluster.Server) error {
			_, _, err := s.Get(page)
			return err
		})
	}
	return err
}
