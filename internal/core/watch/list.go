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
	for path, at := range t.paths {
		owners = owners[:0]
		for _, h := range at.holders {
			if h.kinds&kinds != 0 {
				owners = append(owners, h.watcher.Owner)
			}
		}
		if len(owners) > 0 && !visit(path, owners) {
			return
		}
		steps += len(at.holders)
		if steps >= stride {
			steps = 0
			t.mu.Unlock()
			runtime.Gosched()
			t.mu.Lock()
		}
	}
}
