package watch

import (
	"hash/maphash"
	"maps"
)

const shardCount = 256

// A pathIndex finds the first group of watches on a path.
//
// A Go map never gives memory back, so a map that has become sparse is replaced by a copy. The
// index is split into shards to keep each such copy short.
type pathIndex[T any] struct {
	seed   maphash.Seed
	shards []shard[T] // nil until the first watch is set
}

type shard[T any] struct {
	groups map[string]*group[T]
	// peak is the most entries that the map has had.
	peak int
}

func (x *pathIndex[T]) get(path []byte) *group[T] {
	if x.shards == nil {
		return nil
	}
	return x.shards[maphash.Bytes(x.seed, path)%shardCount].groups[string(path)]
}

func (x *pathIndex[T]) shardOf(path string) *shard[T] {
	return &x.shards[maphash.String(x.seed, path)%shardCount]
}

// put makes g the first group on its path.
func (x *pathIndex[T]) put(g *group[T]) {
	if x.shards == nil {
		x.seed, x.shards = maphash.MakeSeed(), make([]shard[T], shardCount)
	}
	s := x.shardOf(g.path)
	if s.groups == nil {
		s.groups = map[string]*group[T]{}
	}
	s.groups[g.path] = g
	s.peak = max(s.peak, len(s.groups))
}

// remove takes g out of the groups on its path. It leaves g.next as it is.
func (x *pathIndex[T]) remove(g *group[T]) {
	const small = 64
	s := x.shardOf(g.path)
	switch before := s.groups[g.path]; {
	case before != g:
		for before.next != g {
			before = before.next
		}
		before.next = g.next
	case g.next != nil:
		s.groups[g.path] = g.next
	default:
		delete(s.groups, g.path)
		if s.peak > small && len(s.groups) < s.peak/8 {
			// maps.Clone would keep the old size.
			s.groups, s.peak = maps.Collect(maps.All(s.groups)), len(s.groups)
		}
	}
}
