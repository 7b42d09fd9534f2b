package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// churn checks that memory stays level while sessions come and go. It divides its
// running time into quarters, and reports for each the highest resident memory of any
// server. Ten sessions start every second. Each creates, sets, watches and deletes
// znodes with its own names and ACL. Half of the sessions close, and the other half
// disconnect and are left to expire.
func churn(t *trial) ([]measurement, error) {
	c, err := t.start(layout{voters: 3, settings: map[string]string{"autopurge.purgeInterval": "1"}}, dataset{0, 100})
	if err != nil {
		return nil, err
	}
	var measurements []measurement
	began, session := time.Now(), 0
	for quarter := range time.Duration(4) {
		var most int64
		for ; time.Since(began) < t.churn*(quarter+1)/4; session++ {
			s := c.Servers[session%3]
			memory, err := s.Memory()
			if err := errors.Join(err, runSession(s.Addr(), session)); err != nil {
				return nil, err
			}
			most = max(most, memory)
			time.Sleep(time.Until(began.Add(time.Duration(session) * time.Second / 10)))
		}
		measurements = append(measurements, measurement{fmt.Sprintf("quarter %d of %v, most resident MB", quarter+1, t.churn), mb(most)})
	}
	return append(measurements, measurement{"sessions", float64(session)}), nil
}

func runSession(addr string, session int) error {
	conn, err := rawclient.Dial(addr, rawclient.NewSession(0))
	if err != nil {
		return err
	}
	defer conn.Close()
	requests := []rawclient.Request{rawclient.Auth("digest", fmt.Sprint(session, ":p"))}
	own := wire.NewACL(wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte("auth")})
	for i := range 40 {
		path := fmt.Sprintf("%s/%d-%d", root, session, i)
		requests = append(requests, rawclient.Write(wire.Write{Op: wire.OpCreate, Path: []byte(path), ACL: own, Mode: wire.Ephemeral}),
			rawclient.SetData(path, make([]byte, (session+i)*37%2000), rawclient.AnyVersion), rawclient.GetData(path, true))
		if i%2 == 0 {
			requests = append(requests, rawclient.Delete(path, rawclient.AnyVersion))
		}
	}
	if session%2 == 0 {
		requests = append(requests, rawclient.CloseSession())
	}
	_, err = succeed(conn, requests...)
	return err
}
