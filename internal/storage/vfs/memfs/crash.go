package memfs

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// A nameChange is an atomic change to directories: a creation has no from, and
// a removal no to.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) apply(files map[string]*inode) {
	if files[c.from] == c.node {
		delete(files, c.from)
	}
	if c.to != "" {
		files[c.to] = c.node
	}
}

func (c nameChange) dirs() (dirs []string) {
	for _, name := range []string{c.from, c.to} {
		if name != "" {
			dirs = append(dirs, filepath.Dir(name))
		}
	}
	return dirs
}

func (m *FS) change(c nameChange) {
	c.apply(m.files)
	m.pending = append(m.pending, c)
}

// commit makes the changes to dir durable. A move between directories takes
// the other directory's earlier changes with it.
func (m *FS) commit(dir string) {
	synced := []string{dir}
	var now, later []nameChange
	for _, c := range slices.Backward(m.pending) {
		if dirs := c.dirs(); slices.ContainsFunc(dirs, func(d string) bool { return slices.Contains(synced, d) }) {
			now, synced = append(now, c), append(synced, dirs...)
		} else {
			later = append(later, c)
		}
	}
	for _, c := range slices.Backward(now) {
		c.apply(m.durable)
	}
	slices.Reverse(later)
	m.pending = later
}

// Crash returns what survives a power cut: all that was synced, and a random
// part of the other sectors and directory changes. The result has no locks and
// no fault function, and is full if m is. It shares nothing with m.
func (m *FS) Crash(rng *rand.Rand) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	files := maps.Clone(m.durable)
	for _, c := range m.pending {
		if rng.IntN(2) == 0 {
			c.apply(files)
		}
	}
	after := m.successor()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		after.files[name] = files[name].crash(rng)
	}
	after.durable = maps.Clone(after.files)
	return after
}

// Kill returns what survives the death of a process: everything, with what was
// not synced still at the mercy of a Crash. In other ways it is like Crash.
func (m *FS) Kill() *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	clones := map[*inode]*inode{}
	clone := func(n *inode) *inode {
		if clones[n] == nil {
			clones[n] = n.clone()
		}
		return clones[n]
	}
	after := m.successor()
	for name, n := range m.files {
		after.files[name] = clone(n)
	}
	for name, n := range m.durable {
		after.durable[name] = clone(n)
	}
	for _, c := range m.pending {
		after.pending = append(after.pending, nameChange{c.from, c.to, clone(c.node)})
	}
	return after
}

func (m *FS) successor() *FS {
	after := New()
	after.dirs, after.full, after.capacity = maps.Clone(m.dirs), m.full, m.capacity
	return after
}

// WriteBack makes a file's bytes durable, as the kernel does when it sees fit. No fault applies.
func (m *FS) WriteBack(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.files[name]; n != nil {
		n.sync()
	}
}
