package rawclient

import "github.com/zooid/zooid/internal/protocol/wire"

// WatchMode is the kind of lasting watch that AddWatch sets.
type WatchMode int32

// The modes.
const (
	PersistentMode WatchMode = iota
	RecursiveMode
)

// WatchType selects the watches that CheckWatches and RemoveWatches mean.
type WatchType int32

// The types.
const (
	ChildWatches WatchType = iota + 1
	DataWatches
	AnyWatches
	PersistentWatches
	RecursiveWatches
)

// AddWatch sets a watch that lasts as long as the connection.
func AddWatch(path string, mode WatchMode) Request {
	return Request{wire.OpAddWatch, wire.AppendInt(wire.AppendString(nil, path), mode)}
}

// CheckWatches asks whether the connection has such a watch.
func CheckWatches(path string, which WatchType) Request {
	return Request{wire.OpCheckWatches, wire.AppendInt(wire.AppendString(nil, path), which)}
}

// RemoveWatches removes the connection's watches of that type.
func RemoveWatches(path string, which WatchType) Request {
	return Request{wire.OpRemoveWatches, CheckWatches(path, which).Body}
}

// Watches lists the paths that a client watched on an earlier connection.
type Watches struct {
	Data, Exist, Child, Persistent, Recursive []string
}

// SetWatches restores w as of zxid. Like the Java client, it uses setWatches2
// only if there are lasting watches.
func SetWatches(zxid int64, w Watches) Request {
	op, lists := wire.OpSetWatches, [][]string{w.Data, w.Exist, w.Child}
	if len(w.Persistent)+len(w.Recursive) > 0 {
		op, lists = wire.OpSetWatches2, append(lists, w.Persistent, w.Recursive)
	}
	b := wire.AppendLong(nil, zxid)
	for _, paths := range lists {
		b = wire.AppendInt(b, int32(len(paths)))
		for _, path := range paths {
			b = wire.AppendString(b, path)
		}
	}
	return Request{op, b}
}
