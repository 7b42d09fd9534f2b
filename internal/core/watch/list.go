package watch

import "runtime"

// Each visits every path with a watch of these kinds, and gives its watchers in
// a slice that it then reuses. visit must not use the Table, and returns false
// to stop.
//
// Others get the lock now and then, so a watch that is set or ends meanwhile may
// or may not be seen.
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
		if steps += len(at.holders); steps >= stride {
			steps = 0
			t.mu.Unlock()
			runtime.Gosched()
			t.mu.Lock()
		}
	}
}
