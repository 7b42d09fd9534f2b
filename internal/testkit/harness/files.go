package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// ReadFile returns the contents of the file at path.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	Check(t, err)
	return string(text)
}

// WriteFile writes a file that every user can read, and returns its path. It
// creates the parent directories if they are missing.
func WriteFile(t testing.TB, path, text string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// TempFile writes a file into a new temporary directory, and returns its path.
// Only the owner can read the file, so it may hold a password or a key.
func TempFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
