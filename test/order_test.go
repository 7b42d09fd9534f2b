package test

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// together pipelines each client's requests, all clients at once, and returns
// the frames that each one got.
func together(t *testing.T, clients []*harness.Client, requests func(client int) []rawclient.Request) [][]rawclient.Frame {
	t.Helper()
	frames, errs := make([][]rawclient.Frame, len(clients)), make([]error, len(clients))
	var wg sync.WaitGroup
	for i, c := range clients {
		wg.Go(func() { frames[i], errs[i] = c.Do(requests(i)...) })
	}
	wg.Wait()
	for _, err := range errs {
		harness.Check(t, err)
	}
	return frames
}

func connectToAll(t *testing.T, c *cluster.Cluster, perServer int) []*harness.Client {
	t.Helper()
	var clients []*harness.Client
	for _, s := range slices.Repeat(c.Servers, perServer) {
		clients = append(clients, harness.Connect(t, s))
	}
	return clients
}

func TestPipelinedReadSeesEarlierWritesAndNoLaterOnes(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, c *cluster.Cluster, _ *cluster.Server) {
		results := together(t, connectToAll(t, c, 2), func(client int) []rawclient.Request {
			path := fmt.Sprintf("/n%d", client)
			requests := []rawclient.Request{create(path, "0"), get(path)}
			for i := range size(3000) {
				// This write expects version i, so it succeeds only if it is applied right after
				// the previous write.
				requests = append(requests, rawclient.SetData(path, []byte(strconv.Itoa(i+1)), int32(i)), get(path))
			}
			return requests
		})
		for _, frames := range results {
			for i, f := range frames {
				if f.Code != wire.OK || i > 0 && f.Zxid < frames[i-1].Zxid {
					t.Fatalf("%v follows %v", f, frames[max(0, i-1)])
				}
				if i%2 == 1 && string(f.Data()) != strconv.Itoa(i/2) {
					t.Fatalf("the read behind write %d saw %q", i/2, f.Data())
				}
			}
		}
	})
}

func TestWritesFromAllServersFormOneHistory(t *testing.T) {
	t.Parallel()
	c, _ := ensemble(t, 3)
	clients := connectToAll(t, c, 2)
	clients[0].OK(create("/a", ""))
	results := together(t, clients, func(client int) []rawclient.Request {
		return slices.Repeat([]rawclient.Request{set("/a", strconv.Itoa(client))}, size(2000))
	})

	history := slices.Concat(results...)
	slices.SortFunc(history, func(a, b rawclient.Frame) int { return int(a.Zxid - b.Zxid) })
	for i, f := range history {
		if stat := f.Stat(); f.Code != wire.OK || stat.Version != int32(i+1) || stat.Mzxid != f.Zxid {
			t.Fatalf("write %d of the history is %v with %+v", i+1, f, stat)
		}
	}
	last := history[len(history)-1].Stat()
	for i, reader := range clients {
		if got := reader.OK(rawclient.Sync(), get("/a")).Stat(); got != last {
			t.Errorf("client %d reads %+v after sync, want %+v", i, got, last)
		}
	}
}

func TestSyncShowsWhatAnotherServerAcknowledged(t *testing.T) {
	t.Parallel()
	c, _ := ensemble(t, 3)
	clients := connectToAll(t, c, 1)
	for i := range size(150) {
		writer, reader := clients[i%3], clients[(i+1+i/3%2)%3]
		writer.OK(set("/", strconv.Itoa(i)))
		if got := reader.OK(rawclient.Sync(), get("/")).Data(); string(got) != strconv.Itoa(i) {
			t.Fatalf("read %q after write %d and a sync", got, i)
		}
	}
}

func TestNoReaderSeesHalfAMulti(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		writer, reader := harness.Connect(t, s), harness.Connect(t, s)
		writer.OK(create("/a", ""), create("/b", ""))
		writes := size(3000)
		done := inBackground(writer, slices.Repeat([]rawclient.Request{rawclient.Multi(set("/a", ""), set("/b", ""))}, writes))
		reads := slices.Repeat([]rawclient.Request{get("/a"), get("/b")}, 100)
		for version := int32(0); int(version) < writes && !done.failed(); {
			for _, f := range reader.Pipeline(reads...) {
				if f.Stat().Version < version {
					t.Fatalf("one node is at version %d after the other reached %d", f.Stat().Version, version)
				}
				version = f.Stat().Version
			}
		}
		harness.Check(t, done.wait())
	})
}

// A client keeps reading a znode and setting a watch on it. Each event must arrive before the
// first reply that shows the change, but after the reply that set the watch.
func TestEventFallsBetweenTheWatchAndTheFirstReplyThatShowsIt(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, c *cluster.Cluster, s *cluster.Server) {
		writer, watcher := harness.Connect(t, c.Servers[0]), harness.Connect(t, s)
		watcher.OK(create("/a", ""))
		writes := size(3000)
		done := inBackground(writer, slices.Repeat([]rawclient.Request{set("/a", "")}, writes))

		// The delete in the middle goes through the write path, so the second half of the
		// reads must queue behind it.
		reads := slices.Repeat([]rawclient.Request{rawclient.GetData("/a", true)}, 50)
		reads = slices.Concat(reads, []rawclient.Request{remove("/missing")}, reads)
		version, watching := int32(-1), false
		for int(version) < writes && !done.failed() {
			frames, err := watcher.Do(reads...)
			harness.Check(t, err)
			for _, f := range frames {
				switch {
				case f.IsEvent() && !watching:
					t.Fatalf("after version %d, an event came ahead of the reply that set its watch", version)
				case f.IsEvent():
					watching = false
				case f.Code == wire.NoNode:
				case watching && f.Stat().Version != version:
					t.Fatalf("version went from %d to %d with no event", version, f.Stat().Version)
				case !watching && f.Stat().Version <= version:
					t.Fatalf("version %d was read again after its change was announced", version)
				default:
					version, watching = f.Stat().Version, true
				}
			}
		}
		harness.Check(t, done.wait())
	})
}

func TestWriterGetsEachEventRightBeforeItsReply(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		c.OK(rawclient.AddWatch("/", rawclient.RecursiveMode))
		var creates []rawclient.Request
		for i := range size(3000) {
			creates = append(creates, create(fmt.Sprintf("/n%d", i), ""))
		}
		frames, err := c.Do(creates...)
		harness.Check(t, err)
		for pair := range slices.Chunk(frames, 2) {
			if len(pair) < 2 || !pair[0].IsEvent() || pair[0].Event() != event(wire.NodeCreated, pair[1].Path()) {
				t.Fatalf("got %v, want a node's event and then its reply", pair)
			}
		}
	})
}

func TestClientThatHopsBetweenServersNeverReadsOlderState(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	c := harness.Connect(t, leader)
	c.OK(create("/a", ""))
	burst := slices.Repeat([]rawclient.Request{set("/a", "")}, 200)
	for hop := range size(30) {
		want := c.OK(burst...).Stat()
		c = c.MoveTo(servers.Servers[hop%3])
		if got := c.OK(get("/a")).Stat(); got != want {
			t.Fatalf("read %+v after writing %+v", got, want)
		}
	}
}

func TestServerThatFellBehindShowsNoOlderState(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	behind, c := servers.VotersBut(leader)[0], harness.Connect(t, leader)
	harness.Check(t, behind.Pause())
	want := c.OK(slices.Repeat([]rawclient.Request{set("/", "")}, size(3000))...).Stat()
	harness.Check(t, behind.Resume())
	if got := c.MoveTo(behind).OK(get("/")).Stat(); got != want {
		t.Errorf("read %+v after writing %+v", got, want)
	}
}

func TestClientFromTheFutureIsTurnedAway(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		c.OK(set("/", ""))
		for _, hello := range []wire.Hello{c.Resumption(), rawclient.NewSession(harness.LongSession)} {
			hello.LastZxid = c.LastZxid + 1000
			if _, err := rawclient.Dial(s.Addr(), hello); !rawclient.IsClosed(err) {
				t.Errorf("a handshake from beyond the last zxid got %v, want a closed connection", err)
			}
		}
	})
}

// The type `pending` tracks a batch of requests that inBackground sends from another goroutine.
// The channel `done` is closed when the batch has ended, and err then says whether it failed.
type pending struct {
	done chan struct{}
	err  error
}

func inBackground(c *harness.Client, requests []rawclient.Request) *pending {
	p := &pending{done: make(chan struct{})}
	go func() {
		defer close(p.done)
		var frames []rawclient.Frame
		frames, p.err = c.Do(requests...)
		if i := slices.IndexFunc(frames, func(f rawclient.Frame) bool { return f.Code != wire.OK }); i >= 0 {
			p.err = fmt.Errorf("got %v", frames[i])
		}
	}()
	return p
}

func (p *pending) wait() error {
	<-p.done
	return p.err
}

func (p *pending) failed() bool {
	select {
	case <-p.done:
		return p.err != nil
	default:
		return false
	}
}
