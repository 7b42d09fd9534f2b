package watch

import "runtime"

// Each calls visit for every path that has a watch of one of these kinds, with
// the owners of those watches. The slice of owners is reused between calls. The
// callback must not use the Table. It returns false to stop the iteration.
//
// Each releases the Table's lock periodically, so it may or may not see a watch
// that is added or removed meanwhile.
func (t *Table[T]) Each(kinds Kind, visit func(path string, owners []T) bool) {
	const stride = 1024
	t.mu.Lock()
	defer t.mu.Unlock()
	var owners []T
	steps := 0
	for i := range t.paths.shards {
		for path, first := range t.paths.shards[i].groups {
			owners = first.appendOwners(owners[:0], kinds)
			if len(owners) > 0 && !visit(path, owners) {
				return
			}
			steps += 1 + len(owners)
			if steps >= stride {
				steps = 0
				t.mu.Unlock()
				runtime.Gosched()
				t.mu.Lock()
			}
		}
	}
}

// appendOwners appends each owner of a watch of these kinds in g or the groups after it, once.
func (g *group[T]) appendOwners(owners []T, kinds Kind) []T {
	for ; g != nil; g = g.next {
		for _, h := range g.holders {
			isLast := g.kind&kinds != 0 && !h.watcher.gone
			for later := g.next; later != nil && isLast; later = later.next {
				isLast = later.kind&kinds == 0 || later.find(h.watcher) < 0
			}
			if isLast {
				owners = append(owners, h.watcher.Owner)
			}
		}
	}
	return owners
}
