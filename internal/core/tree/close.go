package tree

import "slices"

// closeBatch is how many nodes closeSession looks up at once. Each delete would otherwise wait for
// a cache miss in the index, and this way the misses of a batch overlap.
const closeBatch = 32

// closeSession deletes a session, the listed paths, and then the session's other ephemeral nodes.
func (a *applier) closeSession(listed [][]byte) {
	session := a.header.Session
	delete(a.sessions, session)
	cells := make([]cell, 0, closeBatch)
	for batch := range slices.Chunk(listed, closeBatch) {
		cells = cells[:0]
		for _, path := range batch {
			cells = append(cells, cell{hash: a.hash(path)})
		}
		a.index.prefetch(cells)
		for _, path := range batch {
			a.delete(path)
		}
	}
	var paths [closeBatch][]byte
	for a.EphemeralCount(session) > 0 {
		cells = cells[:0]
		for n, path := range a.EphemeralPaths(session) {
			paths[len(cells)] = append(paths[len(cells)][:0], path...)
			if cells = append(cells, cell{a.hash(path), n}); len(cells) == closeBatch {
				break
			}
		}
		a.index.prefetch(cells)
		for i, c := range cells {
			// A node of the batch may have gone with its parent, in a replay onto a fuzzy snapshot.
			if c.node == a.firstEphemeral(session) {
				a.path = append(a.path[:0], paths[i]...)
				a.deleteSubtree(c.node)
			}
		}
	}
}
