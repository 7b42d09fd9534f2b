package replica

import (
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// A bench is server 1 of an ensemble of two, with a disk in memory. The test plays server 2.
type bench struct {
	*Replica
	now     time.Duration
	jobs    []func()
	dialled *zab.Link // the link that server 1 last dialled on the quorum port
}

type deafSocket struct{}

func (deafSocket) Send([]byte) []byte       { return nil }
func (deafSocket) Stream(source zab.Source) { source.Close() }
func (deafSocket) Remote() string           { return "" }
func (deafSocket) Backlog() int             { return 0 }
func (deafSocket) WhileBusy([]byte)         {}
func (deafSocket) Hold(bool)                {}
func (deafSocket) Close()                   {}

func (b *bench) Dial(port zab.Port, _ []string, _ []byte, link *zab.Link) zab.Socket {
	if port == zab.QuorumPort {
		b.dialled = link
	}
	return deafSocket{}
}

func (b *bench) Unsynced(work, done func())   { b.Ordered(work, done) }
func (b *bench) Ordered(work, done func())    { b.jobs = append(b.jobs, work, done) }
func (b *bench) Pacer() func()                { return func() {} }
func (b *bench) Background(work, done func()) { b.Ordered(work, done) }

func (b *bench) turn(f func()) {
	for b.jobs = append(b.jobs, f, b.Tick); len(b.jobs) > 0; b.jobs = b.jobs[1:] {
		b.now += time.Millisecond
		b.Begin(b.now, b.now.Milliseconds())
		b.jobs[0]()
		b.Flush()
	}
}

func newBench(t *testing.T) *bench {
	cfg := config.Default()
	cfg.ID, cfg.DataDir, cfg.DataLogDir, cfg.InitLimit, cfg.SyncLimit, cfg.PreAllocSize = 1, "/d", "/d", 10, 5, 1024
	cfg.MinSessionTimeout, cfg.MaxSessionTimeout = time.Second, time.Minute
	cfg.Members = []quorum.Member{{ID: 1, QuorumAddr: "a:1", ElectionAddr: "a:2"}, {ID: 2, QuorumAddr: "b:1", ElectionAddr: "b:2"}}
	b := &bench{}
	var err error
	b.Replica, err = Open(cfg, Env{
		FS: memfs.New(), Disk: b, Network: b, Log: slog.New(slog.DiscardHandler), Limits: DefaultLimits(),
		Refused: func(netip.AddrPort, refusal.Reason, string) {}, Fail: func(err error) { t.Fatal(err) },
	})
	if err != nil {
		t.Fatal(err)
	}
	b.turn(b.Start)
	return b
}

func packet(kind int32, zxid txn.Zxid, data []byte) []byte {
	return wire.AppendInt(wire.AppendBuf(wire.AppendLong(wire.AppendInt(nil, kind), zxid), data), int32(-1))
}

// voteFor returns server 2's hello, followed by its first notification: a vote for the given
// leader.
func voteFor(leader, epoch int64) []byte {
	b, mark := wire.BeginFrame(wire.AppendString(wire.AppendLong(wire.AppendLong(nil, int64(-65536)), int64(2)), "b:2"))
	b = wire.AppendLong(wire.AppendLong(wire.AppendInt(b, int32(0)), leader), int64(0))
	return wire.EndFrame(wire.AppendLong(wire.AppendLong(b, int64(1)), epoch), mark)
}

// conversations returns two byte streams that server 2 sends on the quorum port: one for when
// it leads, and one for when it follows.
func conversations() (asLeader, asFollower []byte) {
	start := txn.MakeZxid(1, 0)
	create := txn.Txn{
		Header:  txn.Header{Zxid: start + 1, Type: wire.OpCreate},
		Changes: []txn.Change{{Type: wire.OpCreate, Path: []byte("/a"), ACL: wire.WorldACL(wire.PermAll)}},
	}
	asLeader = slices.Concat(packet(17, start, wire.AppendInt(nil, int32(0x10000))), packet(13, 0, nil), packet(10, start, nil),
		packet(12, -1, nil), packet(2, start+1, create.Append(nil)), packet(4, start+1, nil), packet(5, 1, nil))

	info := wire.AppendLong(wire.AppendInt(wire.AppendLong(nil, int64(2)), int32(0x10000)), int64(0))
	request := wire.AppendInt(wire.AppendInt(wire.AppendLong(nil, int64(7)), int32(0)), wire.OpCreateSession)
	asFollower = slices.Concat(packet(11, 0, info), packet(18, 0, make([]byte, 4)), packet(3, start, nil),
		packet(1, -1, wire.AppendInt(request, int32(4000))), packet(3, start+1, nil), packet(5, 1, []byte{}))
	return asLeader, asFollower
}

// converse gives a new server the input for its two peer ports, and returns the last zxid that
// it applies. The input comes in small pieces, so that the server can answer between packets.
func converse(t *testing.T, election, quorum []byte) txn.Zxid {
	b := newBench(t)
	b.turn(func() { b.AcceptPeer(zab.ElectionPort, deafSocket{}).Receive(election) })
	link := b.dialled
	if link == nil {
		b.turn(func() { link = b.AcceptPeer(zab.QuorumPort, deafSocket{}) })
	}
	for piece := range slices.Chunk(quorum, 7) {
		b.turn(func() { link.Receive(piece) })
	}
	applied := b.applier.Applied()
	b.turn(b.Abandon)
	if err := b.Close(); err != nil {
		t.Error(err)
	}
	return applied
}

func TestFuzzSeedsReachTheBroadcast(t *testing.T) {
	asLeader, asFollower := conversations()
	want := txn.MakeZxid(1, 1)
	if following, leading := converse(t, voteFor(2, 0), asLeader), converse(t, voteFor(1, 0), asFollower); following != want || leading != want {
		t.Errorf("applied %v as a follower and %v as a leader, want %v", following, leading, want)
	}
}

// No input on the election and quorum ports may crash the server, whether it leads or follows.
func FuzzPeer(f *testing.F) {
	asLeader, asFollower := conversations()
	f.Add(voteFor(2, 0), asLeader)
	f.Add(voteFor(1, 0), asFollower)
	f.Add(voteFor(1, 0), slices.Concat(asFollower, packet(5, math.MinInt64, []byte{})))
	f.Fuzz(func(t *testing.T, election, quorum []byte) { converse(t, election, quorum) })
}
