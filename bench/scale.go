package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func wipe(s *cluster.Server) error { return os.RemoveAll(filepath.Join(s.DataDir(), "version-2")) }

// pipeline sends n requests on a new session without waiting for replies, and returns
// the average time for a request in microseconds. It ignores watch events.
func pipeline(addr string, n int, request func(i int) rawclient.Request) (float64, error) {
	began := time.Now()
	err := withSession(addr, func(conn *rawclient.Conn) error { return stream(conn, n, request) })
	return float64(time.Since(began).Microseconds()) / float64(n), err
}

func stream(conn *rawclient.Conn, n int, request func(i int) rawclient.Request) error {
	sent := make(chan error, 1)
	go func() {
		var out []byte
		var err error
		for i := 0; i < n && err == nil; i++ {
			out = request(i).Append(out, xidOf(int64(i)))
			if len(out) > 64<<10 || i == n-1 {
				err, out = conn.SendBytes(out), out[:0]
			}
		}
		sent <- err
	}()
	for answered := 0; answered < n; {
		f, err := conn.Next()
		if err != nil || f.Code != wire.OK {
			conn.Close()
			return errors.Join(fmt.Errorf("request %d got %v", answered, f), err)
		}
		if !f.IsEvent() {
			answered++
		}
	}
	return <-sent
}

// nodes returns a case that creates `count` znodes, with `fanOut` children under each parent.
// It measures creating them, listing them, restarting the server and deleting them.
func nodes(count, fanOut int) func(*trial) ([]measurement, error) {
	return func(t *trial) ([]measurement, error) {
		count, fanOut := t.scaled(count), t.scaled(fanOut)
		c, err := t.start(layout{voters: 1}, dataset{count / fanOut, tagSize})
		if err != nil {
			return nil, err
		}
		s, data := c.Servers[0], dataset{size: 100}.value(0)
		child := func(i int) string { return fmt.Sprintf("%s/%07d", nodePath(i/fanOut), i%fanOut) }
		creating, err := pipeline(s.Addr(), count, func(i int) rawclient.Request { return rawclient.Create(child(i), data, wire.Persistent) })
		if err != nil {
			return nil, err
		}
		full, err1 := t.settledMemory(s)
		listing, err2 := t.list(s, count/fanOut, fanOut)
		restarting, err3 := restart(s)
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, err
		}
		deleting, err1 := pipeline(s.Addr(), count, func(i int) rawclient.Request { return rawclient.Delete(child(i), rawclient.AnyVersion) })
		held, err2 := awaitSnapshot(s)
		empty, err3 := t.settledMemory(s)
		each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(count) }
		return []measurement{
			{"create, µs a node", creating}, {"resident, bytes a node", full * 1e6 / float64(count)}, {"list, µs a node", each(listing)},
			{"restart, µs a node", each(restarting)}, {"delete, µs a node", deleting},
			{"then a snapshot runs on for, s", held.Seconds()}, {"resident after deleting all, MB", empty},
		}, errors.Join(err1, err2, err3)
	}
}

// thinning deletes all but every hundredth node, which leaves survivors in every page of memory.
func thinning(t *trial) ([]measurement, error) {
	d := t.shrink(dataset{1_000_000, 100})
	c, err := t.start(layout{voters: 1}, d)
	if err != nil {
		return nil, err
	}
	s := c.Servers[0]
	full, err1 := t.settledMemory(s)
	_, err2 := pipeline(s.Addr(), d.nodes/100*99, func(i int) rawclient.Request { return rawclient.Delete(nodePath(i+i/99+1), rawclient.AnyVersion) })
	_, err3 := awaitSnapshot(s)
	left, err4 := t.settledMemory(s)
	return []measurement{{"resident before, MB", full}, {"resident after, MB", left}}, errors.Join(err1, err2, err3, err4)
}

// awaitSnapshot waits until zooid has finished any snapshot that it is writing, and
// returns the time waited. Until then, the snapshot keeps in memory the deleted znodes
// that it has not written yet.
func awaitSnapshot(s *cluster.Server) (time.Duration, error) {
	for began := time.Now(); time.Since(began) < 5*time.Minute; time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(s.DataDir(), "version-2", "zooid-snapshot.tmp")); err != nil {
			return time.Since(began), nil
		}
	}
	return 0, errors.New("a snapshot did not end")
}

func (t *trial) list(s *cluster.Server, parents, children int) (time.Duration, error) {
	clients, err := t.clients(s.Addr(), 1)
	if err != nil {
		return 0, err
	}
	defer clients[0].Close()
	began := time.Now()
	for parent := range parents {
		if names, _, err := clients[0].Children(t.ctx, nodePath(parent)); len(names) != children {
			return 0, errors.Join(fmt.Errorf("a parent lists %d children", len(names)), err)
		}
	}
	return time.Since(began), nil
}

// watches returns a case that sets the given number of watches and then fires them. Ten
// sessions each watch every znode of the dataset.
func watches(count int) func(*trial) ([]measurement, error) {
	const sessions = 10
	return func(t *trial) ([]measurement, error) {
		d := dataset{t.scaled(count / sessions), tagSize}
		c, err := t.start(layout{voters: 1}, d)
		if err != nil {
			return nil, err
		}
		s, count := c.Servers[0], float64(d.nodes*sessions)
		before, err1 := t.settledMemory(s)
		conns, closeAll, err2 := openSessions(s.Addr(), sessions)
		defer closeAll()
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		began := time.Now()
		err1 = inParallel(sessions, func(i int) error {
			return stream(conns[i], d.nodes, func(node int) rawclient.Request { return rawclient.Exists(nodePath(node), true) })
		})
		setting := time.Since(began)
		after, err2 := t.settledMemory(s)

		began = time.Now()
		err3 := inParallel(sessions+1, func(i int) (err error) {
			if i == sessions {
				_, err = pipeline(s.Addr(), d.nodes, func(node int) rawclient.Request { return rawclient.Delete(nodePath(node), rawclient.AnyVersion) })
				return err
			}
			for n := 0; n < d.nodes && err == nil; n++ {
				_, err = conns[i].Next()
			}
			return err
		})
		return []measurement{
			{"set, µs a watch", float64(setting.Microseconds()) / count}, {"resident, bytes a watch", (after - before) * 1e6 / count},
			{"fire, µs a watch", float64(time.Since(began).Microseconds()) / count},
		}, errors.Join(err1, err2, err3)
	}
}
