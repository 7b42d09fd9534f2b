package conn

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestCertificateMeetsARequiredScheme(t *testing.T) {
	s := newServer(t)
	s.opts.Policy.Optional.X509, s.opts.Auth.Required = true, []string{"x509"}
	codes := func(c *client, req []byte) wire.Code {
		c.send(req)
		r := wire.NewReader(c.frames()[0][12:])
		return wire.Code(r.Int())
	}
	addAuth := frame(-4, wire.OpAuth, 0, "x509", "")

	known := s.dial()
	known.Certified("CN=a")
	known.send(hello())
	known.frames()
	got := [4]wire.Code{
		codes(known, addAuth), codes(known, create(1, "/a", wire.Persistent)),
		codes(s.connect(), addAuth), codes(s.connect(), create(1, "/b", wire.Persistent)),
	}
	if got != [4]wire.Code{wire.OK, wire.OK, wire.AuthFailed, wire.AuthRequired} {
		t.Errorf("got %v", got)
	}
	if s.Status().AuthFailures != 2 || len(s.exceeded) != 2 {
		t.Errorf("counted %d failures, and reported %q", s.Status().AuthFailures, s.exceeded)
	}
}
