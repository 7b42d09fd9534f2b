package peer

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A recording is a fake peer connection that yields fixed input and discards what is written to it.
type recording struct {
	net.Conn
	input io.Reader
}

func (r recording) Read(p []byte) (int, error)    { return r.input.Read(p) }
func (recording) Write(p []byte) (int, error)     { return len(p), nil }
func (recording) SetReadDeadline(time.Time) error { return nil }

func FuzzAdmit(f *testing.F) {
	hello := wire.AppendString(wire.AppendLong(wire.AppendLong(nil, int64(-65536)), int64(2)), "a:3888")
	token := string(wire.AppendString(wire.AppendInt([]byte(authMagic), inProgress), ""))
	for _, after := range []string{"", "abc", "a notification", token, token + token, authMagic + "\x00\x00\x00\x00\x7f\xff\xff\xff"} {
		f.Add([]byte(string(hello)+after), true)
		f.Add([]byte(after), false)
	}
	f.Fuzz(func(t *testing.T, input []byte, election bool) {
		port := zab.QuorumPort
		if election {
			port = zab.ElectionPort
		}
		auth := Auth{Required: true, Accept: func() sasl.Acceptor { return sasl.AcceptDigest(sasl.Quorum, map[string]string{"a": "b"}) }}
		if _, err := auth.admit(recording{input: bytes.NewReader(input)}, port); err == nil {
			t.Fatal("a caller with no password was admitted")
		}
		auth.Required = false
		if conn, err := auth.admit(recording{input: bytes.NewReader(input)}, port); err == nil {
			if got, _ := io.ReadAll(conn); !bytes.Equal(got, input) {
				t.Fatalf("Zab got %q", got)
			}
		}
	})
}
