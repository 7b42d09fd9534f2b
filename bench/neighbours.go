package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// neighbours runs two quiet clients beside each unfriendly load, on a fresh cluster each time.
func neighbours(t *trial) ([]measurement, error) {
	var measurements []measurement
	apaches := unfriendlyLoads()
	for _, voters := range []int{1, 3} {
		for i, load := range slices.Concat(apaches, keeperLoads()) {
			name := fmt.Sprintf("%s on %d", load.name, voters)
			if wanted, _ := path.Match(t.loads, name); !wanted {
				continue
			}
			values, err := t.besideLoad(voters, load, i >= len(apaches))
			if err != nil && t.contender == zooid {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			if err != nil {
				// Some loads make Apache run out of memory. That ends only its figures for this load.
				fmt.Fprintln(t.log, name, errors.Join(err, t.stop()))
			}
			fmt.Fprintln(t.log, name, values)
			for i, figure := range neighbourFigures() {
				measurements = append(measurements, measurement{name + ": " + figure, math.NaN()})
				if values != nil {
					measurements[len(measurements)-1].value = values[i]
				}
			}
		}
	}
	return measurements, nil
}

func neighbourFigures() []string {
	return []string{
		"99% of reads, ms", "99% of writes, ms", "longest wait, ms", "disconnects and elections",
		"memory grows, MB", "its own requests", "its own connections closed",
	}
}

// A crowd is the unfriendly clients of one load. They are spread over all servers.
type crowd struct {
	*trial
	// servers has the quiet clients' server first.
	servers []*cluster.Server
	// jobs run at once, each until its context ends.
	jobs []func(context.Context)
	// answered counts the replies and events that the crowd has got, and closed the connections
	// that the servers have ended.
	answered, closed atomic.Int64
	conns            []*rawclient.Conn
}

// besideLoad returns the figures that neighbourFigures names. Apache has none for a load in Keeper's dialect.
func (t *trial) besideLoad(voters int, load unfriendlyLoad, keeper bool) ([]float64, error) {
	l := layout{voters: voters, admin: t.contender == zooid}
	if keeper {
		if t.contender != zooid {
			return nil, nil
		}
		l.settings = map[string]string{"zooid.keeper": "true"}
	}
	c, err := t.start(l, t.shrink(load.dataset))
	if err != nil {
		return nil, err
	}
	leader, err := c.AwaitLeader()
	if err != nil {
		return nil, err
	}
	cr := &crowd{trial: t, servers: append(c.VotersBut(leader), leader)}
	defer cr.disconnect()
	err = cr.setUp(rawclient.Create(quietRead, make([]byte, 20_000), wire.Persistent), rawclient.Create(quietWritten, nil, wire.Persistent))
	if err == nil {
		err = load.prepare(cr)
	}
	if err != nil {
		return nil, err
	}
	stopQuiet, err := startQuietClients(cr.servers[0].Addr())
	if err != nil {
		return nil, err
	}
	growth, err1 := cr.run()
	quiet, err2 := stopQuiet()
	return []float64{
		ms(quiet.ReadP99), ms(quiet.WriteP99), ms(quiet.Longest), float64(quiet.Disconnects + quiet.Elections),
		mb(growth), float64(cr.answered.Load()), float64(cr.closed.Load()),
	}, errors.Join(err1, err2)
}

// run runs the jobs, and returns the most that any server's resident memory grew meanwhile.
func (cr *crowd) run() (growth int64, err error) {
	before := make([]int64, len(cr.servers))
	for i, s := range cr.servers {
		if before[i], err = s.Memory(); err != nil {
			return 0, err
		}
	}
	ctx, stop := context.WithTimeout(cr.ctx, cr.duration)
	defer stop()
	var running sync.WaitGroup
	for _, job := range cr.jobs {
		running.Go(func() { job(ctx) })
	}
	for ; ctx.Err() == nil && err == nil; time.Sleep(20 * time.Millisecond) {
		for i, s := range cr.servers {
			now, failed := s.Memory()
			growth, err = max(growth, now-before[i]), errors.Join(err, failed)
		}
	}
	stop()
	cr.disconnect()
	running.Wait()
	return growth, err
}

func (cr *crowd) disconnect() {
	for _, conn := range cr.conns {
		conn.Close()
	}
}

// setUp makes the given writes, and waits until every server has them.
func (cr *crowd) setUp(writes ...rawclient.Request) error {
	err := withSession(cr.servers[0].Addr(), func(conn *rawclient.Conn) error {
		_, err := succeed(conn, writes...)
		return err
	})
	return errors.Join(err, onEach(addrsOf(cr.servers), func(*rawclient.Conn) error { return nil }))
}

// size returns how many clients a load of n has, given the flags -crowd and -shrink.
func (cr *crowd) size(n int) int { return cr.scaled(n * cr.crowd) }

// join opens a session on the next server in turn.
func (cr *crowd) join() (*rawclient.Conn, error) {
	conn, err := connect(cr.servers[len(cr.conns)%len(cr.servers)].Addr())
	if err == nil {
		cr.conns = append(cr.conns, conn)
	}
	return conn, err
}

// A habit says how a client of the crowd sends and reads.
type habit struct {
	// depth is how many times the client has its requests in flight.
	depth int
	// rate, unless 0, is the bytes that it reads in a second. Below 0, it never reads.
	rate int
	// once means that the requests are not repeated, and the client then only reads events.
	once bool
}

// add adds n clients that keep sending the given requests.
func (cr *crowd) add(n int, h habit, requests ...rawclient.Request) error {
	var round []byte
	for _, request := range requests {
		round = request.Append(round, 1)
	}
	for range cr.size(n) {
		conn, err := cr.join()
		if err != nil {
			return err
		}
		cr.addJob(conn, h, round, len(requests))
	}
	return nil
}

func (cr *crowd) addJob(conn *rawclient.Conn, h habit, round []byte, replies int) {
	cr.jobs = append(cr.jobs, func(ctx context.Context) {
		if err := pester(ctx, conn.Socket(), h, round, replies, &cr.answered); err != nil && ctx.Err() == nil {
			cr.closed.Add(1)
		}
	})
}

// repeat adds n jobs that each call f again and again, for the servers in turn.
func (cr *crowd) repeat(n int, f func(*cluster.Server) error) {
	for i := range cr.size(n) {
		cr.jobs = append(cr.jobs, func(ctx context.Context) {
			for ctx.Err() == nil {
				if f(cr.servers[i%len(cr.servers)]) == nil {
					cr.answered.Add(1)
				} else if ctx.Err() == nil {
					cr.closed.Add(1)
				}
			}
		})
	}
}
