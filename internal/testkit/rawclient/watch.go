package rawclient

import "github.com/zooid/zooid/internal/protocol/wire"

// WatchMode selects whether AddWatch sets a persistent watch or a persistent recursive
// watch.
type WatchMode int32

// The modes of AddWatch, with their values in the protocol.
const (
	PersistentMode WatchMode = iota
	RecursiveMode
)

// WatchType selects the kind of watch that CheckWatches and RemoveWatches apply to.
type WatchType int32

// The watch types, with their values in the protocol.
const (
	ChildWatches WatchType = iota + 1
	DataWatches
	AnyWatches
	PersistentWatches
	RecursiveWatches
)

// AddWatch returns a request that sets a persistent watch, which stays after it fires
// and ends with the connection.
func AddWatch(path string, mode WatchMode) Request {
	return Request{wire.OpAddWatch, wire.AppendInt(wire.AppendString(nil, path), mode)}
}

// CheckWatches returns a request that asks whether the connection has a watch of the
// given type on path.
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

// SetWatches returns a request that restores the watches w for a client that last saw
// the given zxid. Like the Java client, it uses the operation setWatches2 only if there
// are persistent or recursive watches.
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
