package watch

import "github.com/zooid/zooid/internal/protocol/wire"

// Events is a set of up to 64 consecutive events, with the lowest bit for the earliest.
//
// Events are matched with watchers in batches of that size. So when one txn causes thousands of
// events for the same watchers, each watcher is visited once for each batch, and not for each event.
type Events uint64

// Trigger records that the event whose bit is given has happened at path, and reports whether
// any watch may match it. Until the next Collect, only Trigger, Len and Each may be called.
func (t *Table[T]) Trigger(path []byte, event wire.EventType, bit Events) (matched bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count == 0 {
		return false
	}
	switch event {
	case wire.NodeChildrenChanged:
		return t.trigger(path, Child|Persistent, bit)
	case wire.NodeDeleted:
		matched = t.trigger(path, Any, bit)
	default:
		matched = t.trigger(path, Data|Persistent|Recursive, bit)
	}
	for t.recursive > 0 && len(path) > 1 {
		path, _ = wire.SplitPath(path)
		matched = t.trigger(path, Recursive, bit) || matched
	}
	return matched
}

func (t *Table[T]) trigger(path []byte, kinds Kind, bit Events) (matched bool) {
	for g := t.paths.get(path); g != nil; g = g.next {
		if g.kind&kinds == 0 || g.firesOnce() && g.events != 0 {
			continue
		}
		if g.events == 0 {
			t.triggered = append(t.triggered, g)
		}
		g.events, matched = g.events|bit, true
	}
	return matched
}

func (g *group[T]) firesOnce() bool { return g.kind&(Data|Child) != 0 }

// Collect calls notify once for each watcher that the events since the last Collect have
// triggered, with those events. It removes the one-time watches that fired. The callback must
// not use the Table.
func (t *Table[T]) Collect(notify func(owner T, events Events)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.triggered {
		for i := len(g.holders) - 1; i >= 0; i-- {
			w := g.holders[i].watcher
			if w.events == 0 {
				t.notified = append(t.notified, w)
			}
			w.events |= g.events
			if g.firesOnce() {
				t.remove(g, i)
			}
		}
		g.events = 0
	}
	for _, w := range t.notified {
		if !w.gone {
			notify(w.Owner, w.events)
		}
		w.events = 0
	}
	clear(t.triggered)
	clear(t.notified)
	t.triggered, t.notified = t.triggered[:0], t.notified[:0]
}
