package wire

// A Filter says which children a list includes.
type Filter uint8

// The filters.
const (
	AllChildren Filter = iota
	PersistentChildren
	EphemeralChildren
)

// A Read is one look at a node or its children, either as a whole request or as an entry of a
// multiRead. The comment on a field lists the operations that use it, unless all do.
type Read struct {
	Op                 Op
	Path               []byte
	Watch              bool   // all but listRecursive
	Filter             Filter // filteredList, listWithData
	WithStat, WithData bool   // listWithData
	Limit              uint32 // listRecursive: the most paths to return
}

// Read reads the body of an exists, a getData or a list of children.
func (r *Reader) Read(op Op) Read {
	rd := Read{Op: op, Path: r.Buf()}
	switch op {
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		rd.Watch = r.Bool()
	case OpFilteredList:
		rd.Watch, rd.Filter = r.Bool(), Filter(r.Byte())
	case OpListWithData:
		rd.Watch, rd.Filter, rd.WithStat, rd.WithData = r.Bool(), Filter(r.Byte()), r.Bool(), r.Bool()
	case OpListRecursive:
		rd.Limit = uint32(r.Int())
	default:
		r.Reject()
	}
	if rd.Path == nil || rd.Filter > EphemeralChildren {
		r.Reject()
	}
	return rd
}

// Append appends the body of rd's request.
func (rd *Read) Append(b []byte) []byte {
	b = AppendBuf(b, rd.Path)
	switch rd.Op {
	case OpFilteredList:
		return append(AppendBool(b, rd.Watch), byte(rd.Filter))
	case OpListWithData:
		return AppendBool(AppendBool(append(AppendBool(b, rd.Watch), byte(rd.Filter)), rd.WithStat), rd.WithData)
	case OpListRecursive:
		return AppendInt(b, int32(rd.Limit))
	}
	return AppendBool(b, rd.Watch)
}

// MultiRead reads the next entry of a multiRead. The result `more` is false at the end of the
// multiRead, or after a failure.
func (r *Reader) MultiRead() (rd Read, more bool) {
	op, more := r.MultiHeader()
	if !more {
		return rd, false
	}
	rd = r.Read(op)
	return rd, r.err == nil
}
