package zooidtest

import (
	"testing"

	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// On Windows the servers keep their data in memory. This test covers that setup on every
// platform.
func TestDataInMemoryOutlastsARestart(t *testing.T) {
	e := NewServer(t)
	s := e.Servers[0]
	s.Stop()
	s.disk = memfs.New()
	s.Start()
	if _, _, err := e.Client(t).Create(t.Context(), "/a", []byte("kept")); err != nil {
		t.Fatal(err)
	}
	s.Stop()
	s.Start()
	if data, _, err := e.Client(t).Get(t.Context(), "/a"); err != nil || string(data) != "kept" {
		t.Errorf("got %q, %v", data, err)
	}
}
