package wire

// A Write is one change that a client asks for, either as a whole request or as
// an entry of a multi. The comment on each field lists the operations that use
// the field.
type Write struct {
	Op      Op
	Path    []byte
	Data    []byte     // creates, setData
	ACL     ACL        // creates, setACL
	Mode    CreateMode // creates
	TTL     int64      // createTTL, in ms; -1 in other creates
	Version int32      // deletes, setData, setACL, checks; -1 matches any
	Limit   uint32     // removeRecursive: the most nodes to delete
	Stat    *Stat      // checkStat; a field that is -1 matches any
}

// Write reads the body of a create, delete, setData, setACL or check, or of one of Keeper's forms of these.
func (r *Reader) Write(op Op) Write {
	w := Write{Op: op, Path: r.Buf(), TTL: -1}
	switch op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateIfNotExists:
		w.Data, w.ACL, w.Mode = r.Buf(), r.ACL(), CreateMode(r.Int())
	case OpCreateTTL:
		w.Data, w.ACL, w.Mode, w.TTL = r.Buf(), r.ACL(), CreateMode(r.Int()), r.Long()
	case OpSetData:
		w.Data, w.Version = r.Buf(), r.Int()
	case OpSetACL:
		w.ACL, w.Version = r.ACL(), r.Int()
	case OpDelete, OpCheck, OpTryRemove, OpCheckNotExists:
		w.Version = r.Int()
	case OpRemoveRecursive:
		w.Limit = uint32(r.Int())
	case OpCheckStat:
		w.Version, w.Stat = r.Int(), new(r.Stat())
	default:
		r.Reject()
	}
	return w
}

// Append appends the body of w's request.
func (w *Write) Append(b []byte) []byte {
	b = AppendBuf(b, w.Path)
	switch w.Op {
	case OpRemoveRecursive:
		return AppendInt(b, int32(w.Limit))
	case OpCheckStat:
		return w.Stat.Append(AppendInt(b, w.Version))
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateIfNotExists:
		return AppendInt(append(AppendBuf(b, w.Data), w.ACL...), w.Mode)
	case OpCreateTTL:
		return AppendLong(AppendInt(append(AppendBuf(b, w.Data), w.ACL...), w.Mode), w.TTL)
	case OpSetData:
		b = AppendBuf(b, w.Data)
	case OpSetACL:
		b = append(b, w.ACL...)
	}
	return AppendInt(b, w.Version)
}

// MultiWrite reads the next entry of a multi. The result `more` is false at the
// end of the multi, or after a failure.
func (r *Reader) MultiWrite() (w Write, more bool) {
	op, more := r.MultiHeader()
	if !more {
		return w, false
	}
	w = r.Write(op)
	// Reject the same entries that Apache 3.9 fails to decode in a multi.
	if op == OpSetACL || !w.Mode.Valid() || op != OpCreateTTL && (w.Mode.IsTTL() || w.ACL.isNull()) {
		r.Reject()
	}
	return w, r.err == nil
}

// A Request is a client's write or sync operation on its way to the leader.
type Request struct {
	Session int64
	Cxid    int32
	Op      Op
	Body    []byte
	// Identities are those that the connection held when the request arrived.
	Identities []Identity
	// Local means that the session may be a local session, which only the
	// client's own server knows and the leader does not track.
	Local bool
	// Keeper means that the client's own server can build the reply to one of Keeper's writes.
	Keeper bool
}

// CreatesEphemeral reports whether a well-formed request asks for an ephemeral node.
func CreatesEphemeral(op Op, body []byte) bool {
	r := NewReader(body)
	if op.IsCreate() || op == OpCreateIfNotExists {
		return r.Write(op).Mode.IsEphemeral()
	}
	for more := op == OpMulti; more; {
		var w Write
		w, more = r.MultiWrite()
		if w.Mode.IsEphemeral() {
			return true
		}
	}
	return false
}
