package monitoring

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const asSuper = "digest super:hunter2"

type response struct {
	code   int
	header http.Header
	body   string
}

// request sends an HTTP request: a POST if body is not nil, and otherwise a GET. The variadic
// arguments are pairs of a header's name and its value.
func request(t *testing.T, url string, body []byte, headers ...string) response {
	t.Helper()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	harness.Check(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := http.DefaultClient.Do(req)
	harness.Check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	harness.Check(t, err)
	return response{resp.StatusCode, resp.Header, string(text)}
}

func adminURL(s *cluster.Server, path string) string { return "http://" + s.SpareAddr(0) + path }

func (r response) want(t *testing.T, code int, patterns ...string) response {
	t.Helper()
	if r.code != code {
		t.Fatalf("got status %d, want %d: %s", r.code, code, r.body)
	}
	harness.WantMatch(t, r.body, patterns...)
	return r
}

func command(t *testing.T, s *cluster.Server, name string, patterns ...string) (o map[string]any) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(request(t, adminURL(s, "/commands/"+name), nil).want(t, http.StatusOK, patterns...).body), &o))
	return o
}
