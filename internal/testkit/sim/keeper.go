package sim

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file has the load and the checks for ClickHouse Keeper's dialect.

// A keeperUse says which servers of a random run serve Keeper's dialect.
type keeperUse uint8

const (
	keeperNowhere keeperUse = iota
	keeperEverywhere
	// keeperSometimes means that each start of a server decides anew.
	keeperSometimes
)

// pickKeeperUse returns a seed's use of the dialect, and the function that decides at each start of a server.
func pickKeeperUse(seed uint64) (keeperUse, func() bool) {
	rng := rand.New(rand.NewPCG(seed, 2))
	use := []keeperUse{keeperNowhere, keeperNowhere, keeperEverywhere, keeperSometimes}[rng.IntN(4)]
	return use, func() bool { return use == keeperEverywhere || use == keeperSometimes && rng.IntN(4) > 0 }
}

// sendKeeperRequest has c send one of Keeper's requests, or an ordinary one for a nested node.
func (s *storm) sendKeeperRequest(c *Client, data []byte) *Call {
	tops := []string{"/a", "/b"}
	s.rng.Shuffle(len(tops), func(i, j int) { tops[i], tops[j] = tops[j], tops[i] })
	switch n := s.rng.IntN(20); {
	case n < 12:
		return c.Write(s.keeperWrite(tops[0], data))
	case n < 15:
		return c.Write(s.keeperWrite(tops[0], data), s.keeperWrite(tops[1], data))
	case n < 16:
		return c.Exists(tops[0]+"/x", true)
	}
	read := wire.Read{Op: wire.OpListRecursive, Path: []byte(tops[0]), Limit: math.MaxUint32}
	if s.oneIn(2) {
		read = wire.Read{Op: wire.OpListWithData, Path: read.Path, Filter: wire.Filter(s.rng.IntN(3)), WithStat: true, WithData: true}
	}
	return c.send(&Call{op: read.Op, path: tops[0], filter: read.Filter}, read.Append(nil))
}

// keeperWrite returns a random write in the subtree at top.
func (s *storm) keeperWrite(top string, data []byte) wire.Write {
	at := top + []string{"", "", "/x", "/x", "/y", "/x/z"}[s.rng.IntN(6)]
	w := Create(at, data, wire.CreateMode(s.rng.IntN(4)/3))
	w.Version, w.Limit = max(-1, s.rng.Int32N(5)-3), 1+s.rng.Uint32N(5)
	w.Stat = &wire.Stat{
		Czxid: -1, Mzxid: -1, Pzxid: -1, Ctime: -1, Mtime: -1, Version: -1, Cversion: -1, Aversion: -1,
		EphemeralOwner: -1, DataLength: -1, NumChildren: s.rng.Int32N(3) - 1,
	}
	ops := []wire.Op{
		wire.OpCreate, wire.OpCreateIfNotExists, wire.OpCreateIfNotExists, wire.OpCreateIfNotExists, wire.OpCreateIfNotExists,
		wire.OpCreateIfNotExists, wire.OpRemoveRecursive, wire.OpTryRemove, wire.OpCheckNotExists, wire.OpCheckStat,
	}
	w.Op = ops[s.rng.IntN(len(ops))]
	return w
}

// mayBeRefused reports whether the call may meet a server, or a leader, that lacks its dialect.
func (c *Call) mayBeRefused() bool {
	opts := &c.client.world.opts
	isKeepers := c.op.IsKeeperList() || slices.ContainsFunc(c.writes, func(w wire.Write) bool { return w.Op.IsKeeperWrite() })
	return isKeepers && (opts.keeper != keeperEverywhere || len(opts.AsApache) > 0)
}

// descendants returns the sorted paths of the nodes below parent, as of the txn at which `at` looks.
func (l *ledger) descendants(parent string, at func(string) version) (paths []string) {
	for p := range l.nodes {
		if strings.HasPrefix(p, parent+"/") && at(p).exists {
			paths = append(paths, p)
		}
	}
	slices.Sort(paths)
	return paths
}

// predict returns the code of a write that commits next, and each path that it creates (true) or deletes.
func (l *ledger) predict(w *wire.Write) (wire.Code, map[string]bool) {
	at := func(p string) version { v, _ := l.nodeAt(p, l.tip); return v }
	target := string(w.Path)
	now, parent, below := at(target), path.Dir(target), l.descendants(target, at)
	matches := now.exists && (w.Version == -1 || w.Version == now.version)
	creates := w.Op.IsCreate() || w.Op == wire.OpCreateIfNotExists
	switch {
	case w.Op == wire.OpCreateIfNotExists && now.exists, w.Op == wire.OpCheckNotExists && !matches,
		w.Op == wire.OpRemoveRecursive && !now.exists, w.Op == wire.OpTryRemove && (!matches || len(below) > 0):
		return wire.OK, nil
	case creates && now.exists, w.Op == wire.OpCheckNotExists:
		return wire.NodeExists, nil
	case creates && at(parent).owner != 0:
		return wire.NoChildrenForEphemerals, nil
	case creates && (parent == root || at(parent).exists):
		return wire.OK, map[string]bool{target: true}
	case !now.exists:
		return wire.NoNode, nil
	case w.Op == wire.OpRemoveRecursive && len(below) >= int(w.Limit):
		return wire.NotEmpty, nil
	case w.Op == wire.OpRemoveRecursive:
	case !matches:
		return wire.BadVersion, nil
	case w.Op == wire.OpCheckStat:
		children := slices.DeleteFunc(below, func(p string) bool { return path.Dir(p) != target })
		if want := int(w.Stat.NumChildren); want != -1 && want != len(children) {
			return wire.BadVersion, nil
		}
		return wire.OK, nil
	case w.Op == wire.OpSetData:
		return wire.OK, nil
	case len(below) > 0:
		return wire.NotEmpty, nil
	}
	deleted := map[string]bool{target: false}
	for _, p := range below {
		deleted[p] = false
	}
	return wire.OK, deleted
}

// checkEffects checks that r, which has not failed, creates and deletes just the nodes that its call should.
func (l *ledger) checkEffects(call *Call, r *record) {
	got, want := map[string]bool{}, map[string]bool{}
	for _, w := range call.writes {
		_, effects := l.predict(&w)
		maps.Copy(want, effects)
	}
	for _, c := range r.Changes {
		if c.Type.IsCreate() || c.Type == wire.OpDelete {
			got[string(c.Path)] = c.Type.IsCreate()
		}
	}
	if !maps.Equal(got, want) {
		l.world.violate("%v committed as %v with the effects %v, not %v", call, r.Zxid, got, want)
	}
}

// checkKeeperList checks the reply to a recursive list, or to a list with Stats and data.
func (c *Client) checkKeeperList(call *Call, r *wire.Reader) {
	at := func(p string) version { v, _ := c.world.nodeAt(p, call.Zxid); return v }
	if call.Code == wire.NoNode && !at(call.path).exists {
		return
	}
	var got []string
	for _, name := range r.Bufs() {
		got = append(got, string(name))
	}
	want := c.world.descendants(call.path, at)
	if call.op == wire.OpListWithData {
		want = slices.DeleteFunc(want, func(p string) bool {
			return path.Dir(p) != call.path || call.filter != wire.AllChildren && (at(p).owner != 0) != (call.filter == wire.EphemeralChildren)
		})
		r.Stat()
		r.Int()
		for i, name := range got {
			if got[i] = path.Join(call.path, name); r.Stat().Mzxid != int64(at(got[i]).zxid) {
				got[i] += " with another Stat"
			}
		}
		r.Int()
		for i, p := range got {
			if data := r.Buf(); !bytes.Equal(data, at(p).data) {
				got[i] += fmt.Sprintf(" with the data %q", data)
			}
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) || !at(call.path).exists || r.Err() != nil || len(r.Rest()) > 0 {
		c.world.violate("%v listed %v at %v with code %d, not %v", call, got, call.Zxid, call.Code, want)
	}
}
