package admin

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/version"
)

// versionText has the same form as Apache's version string, because scripts cut it at the comma.
const versionText = version.Full + ", built on " + version.Date + " 00:00 UTC"

const versionLine = "Zookeeper version: " + versionText + "\n"

// interestOps is Java NIO's SelectionKey.OP_READ, which Apache prints for a connection that it
// is reading from. zooid prints it for every connection.
const interestOps = 1

func heading(s *status) []byte {
	if s.ReadOnly {
		return []byte(versionLine + "READ-ONLY mode; serving only read-only clients\n")
	}
	return []byte(versionLine)
}

func appendSummary(b []byte, s *status) []byte {
	latency, z := s.latency(), &s.Zab
	b = fmt.Appendf(b, "Latency min/avg/max: %d/%s/%d\n", latency.Min.Milliseconds(), fractionalMillis(latency.Mean()), ceilMillis(latency.Max))
	b = fmt.Appendf(b, "Received: %d\nSent: %d\n", s.Clients.Received, s.Clients.Sent)
	b = fmt.Appendf(b, "Connections: %d\nOutstanding: %d\n", s.Clients.Connections, s.Clients.Queued)
	b = fmt.Appendf(b, "Zxid: 0x%x\nMode: %s\nNode count: %d\n", uint64(s.Zxid), s.mode(), s.nodeCount())
	if s.isLeader() {
		b = fmt.Appendf(b, "Proposal sizes last/min/max: %d/%d/%d\n", z.LastProposal, z.MinProposal, z.MaxProposal)
	}
	return b
}

func (m *Monitor) appendClients(b []byte, sessions bool) []byte {
	for _, c := range m.clients() {
		b = fmt.Appendf(b, " /%s[%d](queued=%d,recved=%d,sent=%d", clientAddr(c), interestOps, c.Queued, c.Received, c.Sent)
		if sessions && c.Session != 0 {
			d := m.details(c)
			b = fmt.Appendf(b, ",sid=0x%x,lop=%s,est=%d,to=%d", uint64(d.Session), d.Operation, d.Established, d.Timeout)
			if d.Cxid >= 0 {
				b = fmt.Appendf(b, ",lcxid=0x%x", d.Cxid)
			}
			b = fmt.Appendf(b, ",lzxid=0x%x,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d", uint64(d.Zxid), d.Responded, d.Latency, d.Min, d.Avg, d.Max)
		}
		b = append(b, ")\n"...)
	}
	return append(b, '\n')
}

func clientAddr(c *conn.Client) string { return quorum.JavaAddr(c.Addr.String()) }

// A connection is one client connection in the JSON of the connections and stats commands.
type connection struct {
	Addr        string `json:"remote_socket_address"`
	InterestOps int    `json:"interest_ops"`
	Queued      int    `json:"outstanding_requests"`
	Received    int64  `json:"packets_received"`
	Sent        int64  `json:"packets_sent"`
	*details
}

// details holds the fields about a connection's session, which the command "cons" shows and the
// command "stat" omits.
type details struct {
	Session     int64  `json:"session_id"`
	Operation   string `json:"last_operation"`
	Established int64  `json:"established"`
	Timeout     int32  `json:"session_timeout"`
	Cxid        int32  `json:"last_cxid"`
	Zxid        int64  `json:"last_zxid"`
	Responded   int64  `json:"last_response_time"`
	Latency     int64  `json:"last_latency"`
	Min         int64  `json:"min_latency"`
	Avg         int64  `json:"avg_latency"`
	Max         int64  `json:"max_latency"`
}

func (m *Monitor) details(c *conn.Client) *details {
	d := &details{
		Session: c.Session, Operation: "NA", Established: m.unixMs(c.Opened), Timeout: c.TimeoutMs, Cxid: -1, Zxid: -1,
		Min: c.Latency.Min.Milliseconds(), Avg: c.Latency.Mean().Milliseconds(), Max: ceilMillis(c.Latency.Max),
	}
	if last := c.Last; last.At != 0 {
		d.Operation, d.Cxid, d.Zxid = cmp.Or(operationNames[last.Op], "NA"), last.Xid, int64(last.Zxid)
		d.Responded, d.Latency = m.unixMs(last.At), last.Took.Milliseconds()
	}
	return d
}

var operationNames = map[wire.Op]string{
	wire.OpPing: "PING", wire.OpCreateSession: "SESS", wire.OpCloseSession: "CLOS", wire.OpMulti: "MULT", wire.OpMultiRead: "MLTR",
	wire.OpCreate: "CREA", wire.OpCreate2: "CREA", wire.OpCreateTTL: "CREA", wire.OpCreateContainer: "CREA",
	wire.OpDelete: "DELE", wire.OpSetData: "SETD", wire.OpReconfig: "RECO", wire.OpSetACL: "SETA", wire.OpSync: "SYNC",
	wire.OpExists: "EXIS", wire.OpGetData: "GETD", wire.OpGetACL: "GETA", wire.OpGetChildren: "GETC", wire.OpGetChildren2: "GETC",
	wire.OpSetWatches: "SETW", wire.OpSetWatches2: "SETW", wire.OpAddWatch: "ADDW", wire.OpCheckWatches: "CHKW",
	wire.OpRemoveWatches: "REMW", wire.OpGetAllChildrenNumber: "GETACN", wire.OpGetEphemerals: "GETE", wire.OpWhoAmI: "HOMI",
}

func (m *Monitor) connections(sessions bool) object {
	lists := map[bool][]connection{false: {}, true: {}}
	for _, c := range m.clients() {
		entry := connection{clientAddr(c), interestOps, c.Queued, c.Received, c.Sent, nil}
		if sessions {
			entry.details = m.details(c)
		}
		lists[c.Secure] = append(lists[c.Secure], entry)
	}
	return object{"connections": lists[false], "secure_connections": lists[true]}
}

// fractionalMillis formats d in milliseconds with one to four decimals, as Apache does.
func fractionalMillis(d time.Duration) string {
	text := strings.TrimRight(strconv.FormatFloat(d.Seconds()*1000, 'f', 4, 64), "0")
	if strings.HasSuffix(text, ".") {
		text += "0"
	}
	return text
}

// ceilMillis returns d in milliseconds, rounded up so that a maximum is never shown below the average.
func ceilMillis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
