package wire

// A Dialect says which servers can decode a request.
type Dialect uint8

const (
	// Malformed means that no server can.
	Malformed Dialect = iota
	// Apache means that every server can.
	Apache
	// Keeper means that the request uses one of ClickHouse Keeper's additions.
	Keeper
)

// DialectOf returns the dialect of a multiRead, of one of Keeper's lists, or of a request that goes to
// the leader. A request may be forwarded only to a leader that knows its dialect, because an
// undecodable one stops an Apache 3.9 leader from committing anything.
func DialectOf(op Op, body []byte) Dialect {
	r, keeper := NewReader(body), false
	switch op {
	case OpCloseSession:
	case OpCreateSession:
		r.Int()
	case OpSync:
		r.Buf()
	case OpMulti:
		for w, more := r.MultiWrite(); more; w, more = r.MultiWrite() {
			keeper = keeper || w.Op.IsKeeperWrite()
		}
	case OpMultiRead:
		for rd, more := r.MultiRead(); more; rd, more = r.MultiRead() {
			keeper = keeper || rd.Op != OpGetData && rd.Op != OpGetChildren
		}
	case OpFilteredList, OpListWithData, OpListRecursive:
		r.Read(op)
		keeper = true
	case OpReconfig:
		r.Buf()
		r.Buf()
		r.Buf()
		r.Long()
	default:
		r.Write(op)
		// Apache knows a check only as an entry of a multi.
		keeper = op.IsKeeperWrite() || op == OpCheck
	}
	switch {
	case r.err != nil:
		return Malformed
	case keeper:
		return Keeper
	}
	return Apache
}
