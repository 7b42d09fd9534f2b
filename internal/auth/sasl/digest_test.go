package sasl

import (
	"strings"
	"testing"
)

// bobsResponse is a correct response, from the user bob with the password s3, to a challenge
// with the nonce "N". Java's DIGEST-MD5 server accepts it.
const bobsResponse = `username="bob",realm="zk-sasl-md5",nonce="N",nc=00000001,cnonce="C",` +
	`digest-uri="zookeeper/zk-sasl-md5",response=e3c9287bd730bdf18db3cafbf6507687,qop=auth`

func respond(response string) (user, reply string, err error) {
	s := AcceptDigest(Clients, map[string]string{"bob": "s3"}).(*digestServer)
	s.nonce = "N"
	if _, _, err := s.Step(nil); err != nil {
		return "", "", err
	}
	out, _, err := s.Step([]byte(response))
	return s.User(), string(out), err
}

func TestResponseAsClientsSpellIt(t *testing.T) {
	for _, response := range []string{
		bobsResponse,
		strings.ReplaceAll(bobsResponse, `"`, ""),
		strings.NewReplacer(",", " ,\r\n ", "=", " = ", "username", "UserName").Replace(bobsResponse),
		strings.TrimSuffix(bobsResponse, "qop=auth") + "maxbuf=65536,charset=utf-8",
	} {
		if user, reply, err := respond(response); user != "bob" || reply != "rspauth=7d9936ff49f73b48cc7acdf574e354a7" {
			t.Errorf("%q got %q, %q, %v", response, user, reply, err)
		}
	}
}

func TestWrongResponsesProveNobody(t *testing.T) {
	for old, changed := range map[string]string{
		"bob": "eve", `"N"`: `"M"`, "00000001": "00000002", "=e3": "=e4", "qop=auth": "qop=auth-conf", "zookeeper/": "imap/",
		`realm="zk`: `realm="x`, "nc=": "username=eve,nc=", `"C"`: `"C`, ",qop": ",x=" + strings.Repeat("x", maxDirectives) + ",qop",
	} {
		if user, reply, err := respond(strings.Replace(bobsResponse, old, changed, 1)); err == nil || user != "" || reply != "" {
			t.Errorf("a changed %s got %q and %q", old, user, reply)
		}
	}
}

func TestClientChecksTheServer(t *testing.T) {
	c := InitiateDigest(Clients, "bob", "s3")
	for _, in := range []string{"", `realm="r",nonce="N",charset=utf-8,algorithm=md5-sess`} {
		if _, done, err := c.Step([]byte(in)); done || err != nil {
			t.Fatal(done, err)
		}
	}
	if _, done, err := c.Step([]byte("rspauth=7d9936ff49f73b48cc7acdf574e354a7")); done || err == nil {
		t.Error("the proof of another exchange passed")
	}
}

func FuzzDigest(f *testing.F) {
	f.Add(bobsResponse, `a "b",\é`, "pä✓")
	f.Fuzz(func(t *testing.T, token, user, password string) {
		if proved, _, err := respond(token); err == nil && (proved != "bob" || !strings.Contains(token, "response")) {
			t.Fatalf("%q proved %q", token, proved)
		}
		if len(user) > maxDirectives/4 {
			return
		}
		sides := []Exchange{InitiateDigest(Quorum, user, password), AcceptDigest(Quorum, map[string]string{user: password})}
		var message []byte
		for i := range 5 {
			out, done, err := sides[i%2].Step(message)
			message = out
			if err != nil || done != (i >= 3) {
				t.Fatalf("step %d: %v, %v", i, done, err)
			}
		}
	})
}
