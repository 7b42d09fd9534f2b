package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	standalone = "dataDir=data\nclientPort=2181\n"
	// This zoo.cfg has seven lines, so messages about a line that a test appends refer to line
	// 8.
	ensemble = standalone + "initLimit=10\nsyncLimit=5\nserver.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n"
)

// enter changes to a new temporary directory that holds a copy of testdata. It writes the
// argument myid to the file data/myid, unless the argument is empty.
func enter(t *testing.T, myid string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if myid != "" {
		write(t, "data/myid", myid)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// loadText loads text as the zoo.cfg of the server whose myid is 1.
func loadText(t *testing.T, text string, defines ...string) *Report {
	t.Helper()
	enter(t, "1\n")
	write(t, "zoo.cfg", text)
	report, _ := Load(Sources{File: "zoo.cfg", Defines: defines})
	return report
}

// wantProblems checks that `got` has one problem for each string in `want`, and that each
// problem contains the string at the same index.
func wantProblems(t *testing.T, got []Problem, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got problems %q, want %q", got, want)
	}
	for i, p := range got {
		if !strings.Contains(p.Error(), want[i]) {
			t.Errorf("got problem %q, want one with %q", p, want[i])
		}
	}
}
