package rawclient

import "github.com/zooid/zooid/internal/protocol/wire"

// This file has the requests that ClickHouse Keeper adds to the protocol.

// CheckNotExists fails if the znode exists with the given version.
func CheckNotExists(path string, version int32) Request {
	return Write(wire.Write{Op: wire.OpCheckNotExists, Path: []byte(path), Version: version})
}

// CheckStat fails unless the znode has the given version, and each field of stat that is not -1.
func CheckStat(path string, version int32, stat wire.Stat) Request {
	return Write(wire.Write{Op: wire.OpCheckStat, Path: []byte(path), Version: version, Stat: &stat})
}

// CreateIfNotExists is a Create that also succeeds if the znode exists.
func CreateIfNotExists(path string, data []byte, mode wire.CreateMode) Request {
	return Request{wire.OpCreateIfNotExists, Create(path, data, mode).Body}
}

// TryRemove is a Delete that also succeeds if the znode is missing, has another version or has children.
func TryRemove(path string, version int32) Request {
	return Request{wire.OpTryRemove, Delete(path, version).Body}
}

// RemoveRecursive deletes a subtree of at most `limit` znodes.
func RemoveRecursive(path string, limit uint32) Request {
	return Write(wire.Write{Op: wire.OpRemoveRecursive, Path: []byte(path), Limit: limit})
}

// FilteredList reads the names of the children of one kind.
func FilteredList(path string, filter wire.Filter, watch bool) Request {
	return list(wire.Read{Op: wire.OpFilteredList, Path: []byte(path), Filter: filter, Watch: watch})
}

// ListWithData is a FilteredList that can also read the Stat and the data of each child.
func ListWithData(path string, filter wire.Filter, watch, withStat, withData bool) Request {
	return list(wire.Read{Op: wire.OpListWithData, Path: []byte(path), Filter: filter, Watch: watch, WithStat: withStat, WithData: withData})
}

// ListRecursive reads the paths of at most `limit` descendants.
func ListRecursive(path string, limit uint32) Request {
	return list(wire.Read{Op: wire.OpListRecursive, Path: []byte(path), Limit: limit})
}

func list(rd wire.Read) Request { return Request{rd.Op, rd.Append(nil)} }
