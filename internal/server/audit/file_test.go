package audit

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFullFileMovesAsideAndTheOldestGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.log")
	for range backups + 2 {
		l, err := Open(path, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		if text, _ := os.ReadFile(path); strings.Count(string(text), "\n") != 2 || l.Dropped() != 0 {
			t.Fatalf("the new file has %d bytes, and %d lines were dropped", len(text), l.Dropped())
		}
		if err := os.Truncate(path, maxFile); err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := filepath.Glob(path + "*"); len(files) != backups+1 {
		t.Errorf("the files are %q", files)
	}
}

func TestUnwritableFileIsAnError(t *testing.T) {
	if _, err := Open(t.TempDir(), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "zooid.auditFile") {
		t.Errorf("got %v", err)
	}
}
