package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
)

func TestGuards(t *testing.T) {
	const set, local = "POST /api/node/set", "127.0.0.1:8181"
	locked := Options{Token: "0123456789abcdef", Hosts: []string{"zk.example"}}
	for _, test := range []struct {
		name, request, host, header string
		opts                        Options
		want                        int
	}{
		{name: "the page", request: "GET /", want: 200},
		{name: "a script, through a tunnel", request: "GET /main.js", host: "localhost:9000", want: 200},
		{name: "data", want: 200},
		{name: "a strange host", request: "GET /", host: "other.example:8181", want: 421},
		{name: "another origin", header: "Origin: http://127.0.0.1:9999", want: 403},
		{name: "another site", header: "Sec-Fetch-Site: cross-site", want: 403},
		{name: "read-only", request: set, header: "Content-Type: application/json", want: 403},
		{name: "a form", request: set, header: "Content-Type: text/plain", opts: Options{Write: true}, want: 415},
		{name: "buttons without dev", request: "POST /api/process/kill", header: "Content-Type: application/json", opts: Options{Write: true}, want: 403},
		{name: "no token", opts: locked, want: 401},
		{name: "a wrong token", header: "Authorization: Bearer 0", opts: locked, want: 401},
		{name: "the token", host: "zk.example", header: "Authorization: Bearer " + locked.Token, opts: locked, want: 200},
	} {
		method, target, _ := strings.Cut(cmp.Or(test.request, "GET /api/ensemble"), " ")
		r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
		r.Host = cmp.Or(test.host, local)
		if key, value, ok := strings.Cut(test.header, ": "); ok {
			r.Header.Set(key, value)
		}
		c := newConsole(test.opts)
		c.guard(c.routes()).ServeHTTP(w, r)
		if w.Code != test.want || w.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: got %d, %v, %s; want %d", test.name, w.Code, w.Header(), w.Body, test.want)
		}
	}
}

func TestAnOperatorsChangesAreGuarded(t *testing.T) {
	for _, path := range []string{"/api/session/kill", "/api/limit/set", "/api/limit/lift"} {
		for _, test := range []struct {
			opts          Options
			header, value string
			want          int
		}{
			{Options{}, "Accept", "*/*", 403},
			{Options{Write: true}, "Origin", "http://other.example", 403},
			{Options{Write: true}, "Content-Type", "text/plain", 415},
			{Options{Write: true, Token: "0123456789abcdef"}, "Accept", "*/*", 401},
			{Options{Write: true}, "Accept", "*/*", 501}, // passes the guards, and finds no admin port
		} {
			r, w := httptest.NewRequest(http.MethodPost, "http://localhost"+path, strings.NewReader(`{"id": "0x1"}`)), httptest.NewRecorder()
			r.Header.Set("Content-Type", "application/json")
			r.Header.Set(test.header, test.value)
			c := newConsole(test.opts)
			c.guard(c.routes()).ServeHTTP(w, r)
			if w.Code != test.want {
				t.Errorf("%s, %+v: got %d, %s", path, test, w.Code, w.Body)
			}
		}
	}
}

func TestOnlyARefusalMeansThatNothingWasChanged(t *testing.T) {
	for cause, want := range map[error]string{
		client.ErrNoAuth: "Nothing was changed", client.ErrBadArguments: "Nothing was changed", context.Canceled: "may have been made",
		fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, client.ErrConnectionLost): "may have been made",
	} {
		if got := explain(outcome(cause)); !strings.Contains(got, want) {
			t.Errorf("%v: got %q", cause, got)
		}
	}
}

func TestPagesShareOneAnswer(t *testing.T) {
	var s shared[int]
	var pages sync.WaitGroup
	gone, leave := context.WithCancel(t.Context())
	leave()
	asked := 0
	for range 20 {
		pages.Go(func() {
			got, err := s.get(gone, time.Hour, func(ctx context.Context) (int, error) {
				asked++
				return asked, ctx.Err()
			})
			if got != 1 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		})
	}
	pages.Wait()
}

func TestOnlyWholeWordsMakeATicket(t *testing.T) {
	for prefix, want := range map[string]bool{
		"lock-": true, "_c_1f-lock-": true, "1f__lock__": true, "_c_1f-permit-": true, "_c_1f-lease-": true,
		"block-": false, "clock-": false, "unlatch-": false, "release-": false, "élock-": false,
	} {
		if _, got := parseTicket(prefix + "0000000000"); got != want {
			t.Errorf("%s: got %v", prefix, got)
		}
	}
}

func TestAMatchingPathComesFirst(t *testing.T) {
	s, h := sessionReport{filter: "/job"}, new(sessionInfo)
	for _, node := range slices.Concat(slices.Repeat([]string{"/other"}, 150), slices.Repeat([]string{"/jobs"}, 150), []string{"/job"}) {
		s.add(h, &h.Watches, node)
	}
	if w := h.Watches; w.Count != 301 || len(w.First) != pageSize || w.First[0] != "/job" || w.First[pageSize-1] != "/jobs" {
		t.Errorf("got %+v", w)
	}
}

func TestReadersShareALockUntilAWriter(t *testing.T) {
	queue, holders := queueOf([]string{"a__READ__0000000004", "b__WRIT__0000000003", "c__rlock__0000000002", "d__READ__0000000001", "item-0000000000"})
	if len(queue) != 4 || holders != 2 || queue[2].name != "b__WRIT__0000000003" {
		t.Errorf("got %v with %d holders", queue, holders)
	}
}

func TestAFailedChangeSaysWhetherItWasWritten(t *testing.T) {
	for cause, want := range map[error]string{
		context.DeadlineExceeded: "No server answered in time. Nothing was written.",
		fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, context.DeadlineExceeded): "No server answered in time. The change was sent, and may have been made",
		partlyDeleted{client.ErrNoAuth, 3}:                                       "permission denied. The deletion stopped after 3 of the nodes.",
	} {
		_, err := writing(func(context.Context, *http.Request) (any, error) { return nil, cause })(t.Context(), nil)
		if !strings.HasPrefix(explain(err), want) || statusOf(err) != statusOf(cause) {
			t.Errorf("%v: got %d, %q", cause, statusOf(err), explain(err))
		}
	}
}
