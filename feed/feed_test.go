package feed_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/feed"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/remote"
)

func TestErrorsNameNoFlagOfTheCommandLine(t *testing.T) {
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	hangsUp := serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	denies := serve(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(control.Header, "1")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"error":"not permitted"}`)
	})
	for address, want := range map[string]error{
		hangsUp:                   client.ErrConnectionLost,
		denies:                    client.ErrNoAuth,
		serve(http.NotFound):      remote.ErrUnsupported,
		"http://me:pw@" + hangsUp: client.ErrBadArguments,
	} {
		_, err := feed.Open(t.Context(), address, "/", feed.Now, feed.Options{})
		if !errors.Is(err, want) || strings.Contains(err.Error(), "--") {
			t.Errorf("%s: got %v, want an error that matches %q and names no flag", address, err, want)
		}
	}
}
