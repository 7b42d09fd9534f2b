package backup

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/tools/remote"
)

func TestNothingIsKeptOfABadAnswer(t *testing.T) {
	const header = "ZKSN\x00\x00\x00\x02\xff\xff\xff\xff\xff\xff\xff\xff"
	for _, c := range []struct{ clientPort, size, body, want string }{
		{"", "99", header, "after 16 of 99 bytes"},
		{"", "16", header, "cut short"},
		{"", "", `{"command":"snapshot","error":"Unknown command: snapshot"}`, "Apache 3.9 or later"},
		{"2181", "", "<html>", "not an AdminServer"},
		{"2182", "", `{"command":"configuration","client_port":2181}`, "client port 2181, not 2182"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.clientPort != "" && r.Header.Get("Authorization") != "" {
				t.Error("credentials went to a server that was only guessed")
			}
			if c.size != "" {
				w.Header()["last_zxid"], w.Header()["snapshot_size"] = []string{"0x1"}, []string{c.size}
			}
			fmt.Fprint(w, c.body)
		}))
		defer server.Close()
		from, _ := remote.At(server.URL, nil)
		from.ClientPort = c.clientPort
		dest := filepath.Join(t.TempDir(), "backup")
		if err := os.WriteFile(dest, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Take(t.Context(), from, dest, Options{Overwrite: true, Stage: func(string, int64) func(int) { return func(int) {} }})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		left, _ := os.ReadDir(filepath.Dir(dest))
		if old, _ := os.ReadFile(dest); len(left) != 1 || string(old) != "old" {
			t.Errorf("%v are left, and the old backup is %q", left, old)
		}
	}
}
