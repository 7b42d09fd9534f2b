package tree

import "github.com/zooid/zooid/internal/protocol/wire"

// The body of a snapshot is:
//
//	count, then sessions: id, timeout
//	count, then ACLs:     key, ACL
//	nodes, parents first: stored path, data, ACL key, stat
//	endPath
const (
	endPath = "/"

	intSize      = 4
	sessionSize  = 8 + intSize
	aclKeySize   = 8
	statSize     = 6*8 + 3*intSize
	nodeOverhead = 2*intSize + aclKeySize + statSize
)

func appendStat(b []byte, m *Meta) []byte {
	b = wire.AppendLong(b, m.Czxid)
	b = wire.AppendLong(b, m.Mzxid)
	b = wire.AppendLong(b, m.Ctime)
	b = wire.AppendLong(b, m.Mtime)
	b = wire.AppendInt(b, m.Version)
	b = wire.AppendInt(b, m.Cversion)
	b = wire.AppendInt(b, m.Aversion)
	b = wire.AppendLong(b, m.Owner)
	return wire.AppendLong(b, m.Pzxid)
}

func readStat(r *wire.Reader) Meta {
	return Meta{
		Czxid: r.Long(), Mzxid: r.Long(), Ctime: r.Long(), Mtime: r.Long(),
		Version: r.Int(), Cversion: r.Int(), Aversion: r.Int(),
		Owner: r.Long(), Pzxid: r.Long(),
	}
}
