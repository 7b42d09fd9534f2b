//go:build interop

package clickhouse

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
)

// A recorder stands between a client and the servers, and notes each kind of thing that the client sends.
type recorder struct {
	addrs []string
	mu    sync.Mutex
	seen  map[string]bool
}

func record(t *testing.T, servers ...*cluster.Server) *recorder {
	r := &recorder{seen: map[string]bool{}}
	for _, s := range servers {
		r.addrs = append(r.addrs, listen(t, func(client net.Conn) { r.relay(client, s.Addr()) }))
	}
	t.Cleanup(func() { t.Logf("the client sent %q", r.notes()) })
	return r
}

func (r *recorder) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[fmt.Sprintf(format, args...)] = true
}

func (r *recorder) notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.seen))
}

// want checks that the client has sent all these things, and nothing that zooid decodes differently.
func (r *recorder) want(t *testing.T, notes ...string) {
	t.Helper()
	for _, note := range notes {
		if !slices.Contains(r.notes(), note) {
			t.Errorf("the client has not sent %q", note)
		}
	}
	for _, note := range []string{"another layout", "another beginning"} {
		if slices.Contains(r.notes(), note) {
			t.Errorf("the client sent %s", note)
		}
	}
}

func (r *recorder) relay(client net.Conn, addr string) {
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		client.Close()
	}()
	in := io.TeeReader(client, server)
	first, err := readFrame(in)
	if err != nil {
		return
	}
	version := binary.BigEndian.Uint32(first)
	if r.note("version %d", version); version != 0 {
		_, _ = io.Copy(io.Discard, in)
		return
	}
	hello := new(wire.NewReader(first)).ClientHello()
	r.note("readOnly %t", hello.ReadOnly)
	for n := 0; ; n++ {
		frame, err := readFrame(in)
		if err != nil {
			return
		}
		op, body := wire.Op(binary.BigEndian.Uint32(frame[4:])), frame[8:]
		path := string(wire.LeadingPath(op, body))
		if n == 0 && (op != wire.OpGetData || path != wire.FeatureFlagsPath) {
			r.note("another beginning")
		}
		if op == wire.OpGetData && wire.IsDiscoveryPath([]byte(path), func() bool { return false }) {
			r.note("%s", path)
		}
		r.noteRequest(op, body)
	}
}

// noteRequest also encodes what it has decoded. Unless that gives the client's bytes, the layouts differ.
func (r *recorder) noteRequest(op wire.Op, body []byte) {
	r.note("%d", op)
	in, size := wire.NewReader(body), len(body)
	header := len(wire.AppendMultiEnd(nil))
	switch {
	case op == wire.OpMulti:
		size = header
		for w, more := in.MultiWrite(); more; w, more = in.MultiWrite() {
			r.note("%d in multi", w.Op)
			size += header + len(w.Append(nil))
		}
	case op == wire.OpMultiRead:
		size = header
		for rd, more := in.MultiRead(); more; rd, more = in.MultiRead() {
			r.noteRead(rd, " in multiRead")
			size += header + len(rd.Append(nil))
		}
	case op.IsKeeperList():
		rd := in.Read(op)
		r.noteRead(rd, "")
		size = len(rd.Append(nil))
	case op.IsKeeperWrite():
		size = len(new(in.Write(op)).Append(nil))
	}
	if size != len(body) {
		r.note("another layout")
	}
}

func (r *recorder) noteRead(rd wire.Read, where string) {
	r.note("%d%s", rd.Op, where)
	if rd.Watch {
		r.note("%d%s with a watch", rd.Op, where)
	}
	if rd.Filter != wire.AllChildren {
		r.note("%d%s with a filter", rd.Op, where)
	}
}
