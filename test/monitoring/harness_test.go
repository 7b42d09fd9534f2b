package monitoring

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const asSuper = "digest super:hunter2"

func digestOf(user, password string) string {
	sum := sha1.Sum([]byte(user + ":" + password))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a cluster that serves, and its leader. Spare port 0 is the admin
// port, and 1 is zooid's metrics port.
func start(t *testing.T, voters []cluster.Kind, settings map[string]string, switches ...string) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c := cluster.ForTest(t, cluster.Options{Voters: voters, Switches: switches, Each: func(s *cluster.Server, all map[string]string) {
		maps.Copy(all, map[string]string{
			"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": strconv.Itoa(s.SparePort(0)),
			"admin.rateLimiterIntervalInMS": "0", "DigestAuthenticationProvider.superDigest": digestOf("super", "hunter2"),
		})
		if s.Kind() == cluster.Zooid {
			all["metricsProvider.className"] = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
			all["metricsProvider.httpHost"], all["metricsProvider.httpPort"] = "127.0.0.1", strconv.Itoa(s.SparePort(1))
		}
		maps.Copy(all, settings)
	}})
	leader, err := c.AwaitLeader()
	check(t, err)
	return c, leader
}

func standalone(t *testing.T, settings map[string]string) *cluster.Server {
	t.Helper()
	_, s := start(t, cluster.Zooid.Times(1), settings)
	return s
}

func connect(t *testing.T, s *cluster.Server) *rawclient.Conn {
	t.Helper()
	c, err := rawclient.Dial(s.Addr(), rawclient.NewSession(2*time.Minute))
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

// do returns the last reply, which must have the given code.
func do(t *testing.T, c *rawclient.Conn, want wire.Code, requests ...rawclient.Request) rawclient.Frame {
	t.Helper()
	frames, err := c.Do(requests...)
	check(t, err)
	last := frames[len(frames)-1]
	if last.Code != want {
		t.Fatalf("got %v, want code %d", last, want)
	}
	return last
}

func aclOf(scheme, id string, perms wire.Perm) wire.ACL {
	return wire.NewACL(wire.ACLEntry{Perms: perms, Scheme: []byte(scheme), ID: []byte(id)})
}

func word(t *testing.T, s *cluster.Server, w string) string {
	t.Helper()
	answer, err := s.Word(w)
	check(t, err)
	return answer
}

func metric(t *testing.T, s *cluster.Server, name string) int64 {
	t.Helper()
	n, err := s.Metric("zk_" + name)
	check(t, err)
	return n
}

func wantMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %q in\n%s", pattern, text)
		}
	}
}

type response struct {
	code   int
	header http.Header
	body   string
}

// request is a POST if there is a body. headers are names and values in turn.
func request(t *testing.T, url string, body []byte, headers ...string) response {
	t.Helper()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return response{resp.StatusCode, resp.Header, string(text)}
}

func adminURL(s *cluster.Server, path string) string { return "http://" + s.SpareAddr(0) + path }

func (r response) want(t *testing.T, code int, patterns ...string) response {
	t.Helper()
	if r.code != code {
		t.Fatalf("got status %d, want %d: %s", r.code, code, r.body)
	}
	wantMatch(t, r.body, patterns...)
	return r
}

func command(t *testing.T, s *cluster.Server, name string, patterns ...string) (o map[string]any) {
	t.Helper()
	check(t, json.Unmarshal([]byte(request(t, adminURL(s, "/commands/"+name), nil).want(t, http.StatusOK, patterns...).body), &o))
	return o
}

// populate gives the server a session with an ephemeral node and a watch.
func populate(t *testing.T, s *cluster.Server) *rawclient.Conn {
	t.Helper()
	c := connect(t, s)
	do(t, c, wire.OK, rawclient.Create("/e", nil, wire.Ephemeral))
	do(t, c, wire.OK, rawclient.GetData("/e", true), rawclient.GetChildren("/", true))
	return c
}
