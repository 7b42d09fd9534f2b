package wire

// Stat is a node's metadata as clients see it.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, Cversion, Aversion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// Append appends the encoded Stat to b.
func (s *Stat) Append(b []byte) []byte {
	b = AppendLong(b, s.Czxid)
	b = AppendLong(b, s.Mzxid)
	b = AppendLong(b, s.Ctime)
	b = AppendLong(b, s.Mtime)
	b = AppendInt(b, s.Version)
	b = AppendInt(b, s.Cversion)
	b = AppendInt(b, s.Aversion)
	b = AppendLong(b, s.EphemeralOwner)
	b = AppendInt(b, s.DataLength)
	b = AppendInt(b, s.NumChildren)
	return AppendLong(b, s.Pzxid)
}

// Stat reads a Stat.
func (r *Reader) Stat() Stat {
	return Stat{
		Czxid: r.Long(), Mzxid: r.Long(), Ctime: r.Long(), Mtime: r.Long(),
		Version: r.Int(), Cversion: r.Int(), Aversion: r.Int(),
		EphemeralOwner: r.Long(), DataLength: r.Int(), NumChildren: r.Int(), Pzxid: r.Long(),
	}
}

// Hello is the handshake, the first frame in each direction: ZooKeeper's
// ConnectRequest or ConnectResponse. Only a client sends LastZxid.
type Hello struct {
	// Version is the protocol version that a client has sent. zooid always sends 0.
	Version  int32
	LastZxid int64
	Timeout  int32 // ms
	Session  int64
	Password []byte
	// HasReadOnly means that the frame includes the ReadOnly field. Old clients
	// omit that field, and expect a reply without it.
	HasReadOnly, ReadOnly bool
}

// ClientHello reads a client's handshake.
func (r *Reader) ClientHello() Hello {
	version := r.Int()
	h := r.hello(r.Long())
	h.Version = version
	return h
}

// ServerHello reads a server's handshake.
func (r *Reader) ServerHello() Hello {
	r.Int()
	return r.hello(0)
}

func (r *Reader) hello(lastZxid int64) Hello {
	h := Hello{LastZxid: lastZxid, Timeout: r.Int(), Session: r.Long(), Password: r.Buf()}
	if len(r.rest) > 0 {
		h.HasReadOnly, h.ReadOnly = true, r.Bool()
	}
	return h
}

// AppendClient appends h as a client's frame.
func (h *Hello) AppendClient(b []byte) []byte {
	b, start := BeginFrame(b)
	b = AppendLong(AppendInt(b, int32(0)), h.LastZxid)
	return EndFrame(h.appendSession(b), start)
}

// AppendServer appends h as a server's frame.
func (h *Hello) AppendServer(b []byte) []byte {
	b, start := BeginFrame(b)
	return EndFrame(h.appendSession(AppendInt(b, int32(0))), start)
}

func (h *Hello) appendSession(b []byte) []byte {
	b = AppendBuf(AppendLong(AppendInt(b, h.Timeout), h.Session), h.Password)
	if h.HasReadOnly {
		b = AppendBool(b, h.ReadOnly)
	}
	return b
}

// BeginRequest starts a request's frame. The caller appends the body, then
// calls EndFrame with the returned offset.
func BeginRequest(b []byte, xid int32, op Op) ([]byte, int) {
	b, start := BeginFrame(b)
	return AppendInt(AppendInt(b, xid), op), start
}

// BeginReply starts a reply's frame. The caller appends the body, then calls
// EndFrame with the returned offset.
func BeginReply(b []byte, xid int32, zxid int64, code Code) ([]byte, int) {
	b, start := BeginFrame(b)
	return AppendInt(AppendLong(AppendInt(b, xid), zxid), code), start
}

// AppendEvent appends the frame of a watch event.
func AppendEvent(b []byte, zxid int64, event EventType, path []byte) []byte {
	const stateConnected int32 = 3
	b, start := BeginReply(b, XidEvent, zxid, OK)
	return EndFrame(AppendBuf(AppendInt(AppendInt(b, event), stateConnected), path), start)
}

// AppendMultiHeader appends the header that precedes each entry of a multi. In
// a request, the parameter `code` must be -1.
func AppendMultiHeader(b []byte, op Op, code Code) []byte {
	return AppendInt(AppendBool(AppendInt(b, op), false), code)
}

// AppendMultiEnd appends the final header that ends a multi.
func AppendMultiEnd(b []byte) []byte {
	return AppendInt(AppendBool(AppendInt(b, OpError), true), Code(-1))
}

// MultiHeader reads the header that precedes each entry of a multi. The result
// `more` is false at the end of the multi, or after a failure.
func (r *Reader) MultiHeader() (op Op, more bool) {
	op, done := Op(r.Int()), r.Bool()
	r.Int()
	return op, !done && r.err == nil
}
