package clickhouse

import (
	"encoding/binary"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A mockKeeper serves reads of a fixed tree. Like Keeper, it hangs up on an opcode that it does not know.
type mockKeeper map[string]wire.Stat

// A history says what has happened to the children of one node.
type history struct {
	// converted is the counter that the node had in Apache, before its data was converted to Keeper's.
	converted              int32
	creates, deletes, sets int32
}

func (h history) next() int32 { return h.converted + h.creates }

// add adds a node with the Stat that Keeper gives it after that history.
func (k mockKeeper) add(node string, h history) {
	k[node] = wire.Stat{Czxid: 1, Cversion: h.next() + h.deletes + h.sets, NumChildren: h.creates - h.deletes}
	for i := range h.creates - h.deletes {
		k[fmt.Sprint(node, "/child", i)] = wire.Stat{Czxid: 1}
	}
}

func (k mockKeeper) serve(conn net.Conn) {
	_, err := readFrame(conn)
	out, start := wire.BeginFrame(nil)
	out = wire.AppendBuf(wire.AppendLong(wire.AppendInt(wire.AppendInt(out, int32(0)), int32(30000)), int64(1)), make([]byte, 16))
	for out = wire.EndFrame(out, start); err == nil && out != nil; {
		var frame []byte
		if _, err = conn.Write(out); err != nil {
			return
		}
		if frame, err = readFrame(conn); err == nil {
			out = k.reply(int32(binary.BigEndian.Uint32(frame)), wire.Op(binary.BigEndian.Uint32(frame[4:])), frame[8:])
		}
	}
}

func (k mockKeeper) reply(xid int32, op wire.Op, body []byte) []byte {
	node := string(new(wire.NewReader(body)).Buf())
	stat, exists := k[node]
	out, start := wire.BeginReply(nil, xid, 1, 0)
	switch op {
	case wire.OpPing, wire.OpCloseSession:
		return wire.EndFrame(out, start)
	case wire.OpExists:
	case wire.OpGetData:
		out = wire.AppendString(out, "")
	case wire.OpGetChildren2:
		var names []byte
		var count int32
		for child := range k {
			if child != "/" && path.Dir(child) == node {
				names, count = wire.AppendString(names, path.Base(child)), count+1
			}
		}
		out = append(wire.AppendInt(out, count), names...)
	default:
		return nil
	}
	if !exists {
		return wire.EndFrame(wire.BeginReply(nil, xid, 1, wire.NoNode))
	}
	return wire.EndFrame(stat.Append(out), start)
}

func TestMoveFromKeeperRepeatsNoSequenceNumber(t *testing.T) {
	t.Parallel()
	histories := map[string]history{
		"/fresh":     {creates: 3},
		"/drained":   {creates: 500, deletes: 498},
		"/rewritten": {creates: 5, deletes: 2, sets: 101},
		"/converted": {converted: 9000, creates: 4, deletes: 3},
	}
	keeper := mockKeeper{"/": {}, wire.KeeperPath: {}, wire.APIVersionPath: {}, wire.FeatureFlagsPath: {}}
	for node, h := range histories {
		keeper.add(node, h)
	}
	c, s := start(t, 1, "")
	exported := harness.Zooid(t, c, []string{"export", "/", "--no-acl", "--server", listen(t, keeper.serve)}, 0)
	if strings.Contains(exported, wire.KeeperPath) {
		t.Errorf("the export has Keeper's own nodes:\n%s", exported)
	}
	load := harness.Command(t, c.Binary(), "import", "/", "--overwrite", "--server", s.Addr())
	load.Stdin = strings.NewReader(exported)
	harness.Run(t, load)
	harness.Zooid(t, c, []string{"diff", "file:" + harness.TempFile(t, "keeper.jsonl", exported), "/", "--no-acl", "--server", s.Addr()}, 0)

	client := harness.Connect(t, s)
	for node, h := range histories {
		const sequential = 2
		name := string(new(wire.NewReader(client.OK(rawclient.Create(node+"/", nil, sequential)).Body)).Buf())
		if n, err := strconv.Atoi(path.Base(name)); err != nil || n < int(h.next()) {
			t.Errorf("the next child is %s, and Keeper had reached %d", name, h.next())
		}
	}
}
