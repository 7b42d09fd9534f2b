package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// settledMemory waits for a moment, and then returns the server's resident memory in
// megabytes.
func (t *trial) settledMemory(s *cluster.Server) (float64, error) {
	time.Sleep(min(t.duration/3, 2*time.Second))
	bytes, err := s.Memory()
	return mb(bytes), err
}

// restart kills a server, starts it again, and returns the time from that start until
// the server grants a session.
func restart(s *cluster.Server) (time.Duration, error) {
	s.Kill()
	began := time.Now()
	if err := s.Start(); err != nil {
		return 0, err
	}
	// The connection attempts run concurrently, because Apache never answers a handshake
	// that arrives while it is starting. Waiting for such an attempt would inflate the
	// result.
	first := make(chan time.Duration, 1)
	for time.Since(began) < 5*time.Minute {
		go func() {
			if conn, err := connect(s.Addr()); err == nil {
				defer conn.Close()
				select {
				case first <- time.Since(began):
				default:
				}
			}
		}()
		select {
		case took := <-first:
			return took, nil
		case <-time.After(max(time.Millisecond, time.Since(began)/100)):
		}
	}
	return 0, fmt.Errorf("%v does not start", s)
}

func idle(t *trial) ([]measurement, error) {
	c, err := t.launch(layout{voters: 1})
	if err != nil {
		return nil, err
	}
	s := c.Servers[0]
	s.Kill()
	err1 := wipe(s)
	took, err2 := restart(s)
	memory, err3 := t.settledMemory(s)
	return []measurement{{"start until the first session, ms", ms(took)}, {"resident, MB", memory}}, errors.Join(err1, err2, err3)
}

func million(t *trial) ([]measurement, error) {
	d := t.shrink(dataset{1_000_000, 100})
	c, err := t.start(layout{voters: 1}, d)
	if err != nil {
		return nil, err
	}
	memory, err1 := t.settledMemory(c.Servers[0])
	took, err2 := restart(c.Servers[0])
	return []measurement{{"resident, MB", memory}, {"restart after kill -9, ms", ms(took)}}, errors.Join(err1, err2, d.await(c.Addrs()))
}

// inParallel calls f for each index below n, with at most 32 calls at a time.
func inParallel(n int, f func(i int) error) error {
	errs := make([]error, min(n, 32))
	var workers sync.WaitGroup
	for first := range errs {
		workers.Go(func() {
			for i := first; i < n && errs[first] == nil; i += len(errs) {
				errs[first] = f(i)
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

func openSessions(addr string, n int) (conns []*rawclient.Conn, closeAll func(), err error) {
	conns = make([]*rawclient.Conn, n)
	err = inParallel(n, func(i int) (err error) {
		conns[i], err = connect(addr)
		return err
	})
	return conns, func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	}, err
}

func watchers(sessions int) func(*trial) ([]measurement, error) {
	const rounds = 30
	return func(t *trial) ([]measurement, error) {
		c, err := t.start(layout{voters: 1}, dataset{1, 100})
		if err != nil {
			return nil, err
		}
		conns, closeAll, err := openSessions(c.Addrs()[0], t.scaled(sessions)+1)
		defer closeAll()
		if err != nil {
			return nil, err
		}
		writer, conns := conns[0], conns[1:]
		var memory float64
		var times []float64
		for round := range rounds {
			err := inParallel(len(conns), func(i int) error {
				_, err := succeed(conns[i], rawclient.GetData(nodePath(0), true))
				return err
			})
			if err == nil && round == rounds-1 {
				memory, err = t.settledMemory(c.Servers[0])
			}
			if err != nil {
				return nil, err
			}
			began := time.Now()
			err = writer.Send(rawclient.SetData(nodePath(0), nil, rawclient.AnyVersion))
			// Read the connections one after another. A single goroutine takes the least CPU
			// time from the server, and still finishes when the last event has arrived.
			for _, conn := range conns {
				if f, failed := conn.Next(); failed != nil || !f.IsEvent() {
					return nil, errors.Join(err, failed, errors.New("a session got no event"))
				}
			}
			times = append(times, ms(time.Since(began)))
		}
		return []measurement{{"resident, MB", memory}, {"one change reaches all, ms", median(times)}}, nil
	}
}
