package tree

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A quota on /p is stored as two ordinary nodes under /zookeeper/quota/p. While
// the limits node exists, the tree keeps the usage of /p in the data of the
// stats node.
const (
	limitsName = "/zookeeper_limits"
	statsName  = "/zookeeper_stats"
)

// quotas is the set of paths that have a limits node.
type quotas struct {
	limited map[string]struct{}
	longest int // an upper bound on the length of the paths in quotas.limited

	path, text []byte // scratch space
}

// Usage is a number of nodes and the size of their data.
type Usage struct{ Count, Bytes int64 }

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage { return Usage{u.Count + v.Count, u.Bytes + v.Bytes} }

// A Quota is the soft and hard limits on a subtree, and its current usage. A
// negative limit means no limit.
type Quota struct{ Soft, Hard, Used Usage }

// NearestQuotaPath returns the given path if it has a quota, and otherwise its nearest
// ancestor that has one. A change at the given path counts only towards that quota.
func (t *Tree) NearestQuotaPath(path []byte) (limited []byte, ok bool) { return t.quotas.nearest(path) }

// Quota returns the quota on a path that NearestQuotaPath returned. ok is false if the
// limits node or the stats node is missing.
// Quota uses the tree's scratch space, so two calls must not run concurrently.
func (t *Tree) Quota(limited []byte) (q Quota, ok bool) {
	stats := t.findStats(limited)
	limits := t.find(append(t.quotas.path[:len(quotaPath)+len(limited)], limitsName...))
	if stats == 0 || limits == 0 {
		return q, false
	}
	text := t.Data(limits)
	return Quota{parseUsage(text), parseCountAndBytes(text, "countHardLimit", "byteHardLimit"), parseUsage(t.Data(stats))}, true
}

// Quotas yields each path that has a quota, with that quota, in no particular
// order.
func (t *Tree) Quotas() iter.Seq2[string, Quota] {
	return func(yield func(string, Quota) bool) {
		for limited := range t.quotas.limited {
			if q, ok := t.Quota([]byte(limited)); ok && !yield(limited, q) {
				return
			}
		}
	}
}

// DefinesQuota reports whether a node at path may be part of a quota.
func DefinesQuota(path string) bool { return strings.HasPrefix(path, quotaPath+"/") }

// quotaTarget returns /p if the path is /zookeeper/quota/p followed by the given name.
func quotaTarget(path []byte, name string) (limited []byte, ok bool) {
	if !hasPrefix(path, quotaPath+"/") {
		return nil, false
	}
	limited, ok = bytes.CutSuffix(path[len(quotaPath):], []byte(name))
	return limited, ok && len(limited) > 0
}

func (q *quotas) nodeAdded(path []byte) {
	if limited, ok := quotaTarget(path, limitsName); ok {
		if len(q.limited) == 0 {
			q.limited, q.longest = map[string]struct{}{}, 0
		}
		q.limited[string(limited)] = struct{}{}
		q.longest = max(q.longest, len(limited))
	}
}

func (q *quotas) nodeRemoved(path []byte) {
	if limited, ok := quotaTarget(path, limitsName); ok {
		delete(q.limited, string(limited))
	}
}

// nearest returns the given path if it has a quota, and otherwise its closest ancestor that
// has one.
func (q *quotas) nearest(path []byte) (limited []byte, ok bool) {
	if len(q.limited) == 0 {
		return nil, false
	}
	for ok = true; ok; path, _, ok = split(path) {
		if len(path) > q.longest {
			continue
		}
		if _, found := q.limited[string(path)]; found {
			return path, true
		}
	}
	return nil, false
}

// charge adds a change at path to the usage of the nearest quota.
func (t *Tree) charge(path []byte, change Usage) {
	limited, ok := t.quotas.nearest(path)
	if !ok {
		return
	}
	if stats := t.findStats(limited); stats != 0 {
		u := parseUsage(t.Data(stats))
		t.writeUsage(stats, u.Plus(change))
	}
}

// recount recomputes the usage of the subtree at the path `limited`, and stores
// it in the stats node. A subtree that does not exist has no usage.
func (t *Tree) recount(limited []byte) {
	stats := t.findStats(limited)
	if stats == 0 {
		return
	}
	var u Usage
	if top := t.find(limited); top != 0 {
		for _, r := range t.subtree(top) {
			u.Count++
			u.Bytes += int64(r.dataLen())
		}
	}
	t.writeUsage(stats, u)
}

func (t *Tree) recountAll() {
	for _, limited := range slices.Sorted(maps.Keys(t.quotas.limited)) {
		t.recount([]byte(limited))
	}
}

func (t *Tree) findStats(limited []byte) Node {
	q := &t.quotas
	q.path = append(append(append(q.path[:0], quotaPath...), limited...), statsName...)
	return t.find(q.path)
}

// writeUsage stores u in a quota's stats node. It leaves the node's version and times as they
// are.
func (t *Tree) writeUsage(stats Node, u Usage) {
	q := &t.quotas
	q.path = t.AppendPath(q.path[:0], stats)
	q.text = strconv.AppendInt(append(q.text[:0], "count="...), u.Count, 10)
	q.text = strconv.AppendInt(append(q.text, ",bytes="...), u.Bytes, 10)
	t.update(stats, q.path, func(*record) { t.replaceData(stats, q.path, q.text) })
}

// parseUsage parses text such as "count=2,bytes=4". A client may have written
// anything to the node, so a value that is missing or malformed is returned as
// -1.
func parseUsage(text []byte) Usage { return parseCountAndBytes(text, "count", "bytes") }

func parseCountAndBytes(text []byte, countKey, bytesKey string) Usage {
	u := Usage{-1, -1}
	for pair := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == ';' }) {
		key, value, _ := bytes.Cut(pair, []byte("="))
		value, _, _ = bytes.Cut(value, []byte("="))
		number, err := strconv.ParseInt(string(value), 10, 64)
		switch {
		case err != nil:
		case string(key) == countKey:
			u.Count = number
		case string(key) == bytesKey:
			u.Bytes = number
		}
	}
	return u
}
