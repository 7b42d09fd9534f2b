package memfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/storage/vfs"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func put(f vfs.File, text string, off int64) error {
	_, err := f.WriteAt([]byte(text), off)
	return err
}

func get(disk vfs.FS, name string) string {
	f, err := disk.Open(name)
	if err != nil {
		return "missing"
	}
	defer f.Close()
	b, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
	return string(b)
}

// withFile returns a disk on which the file /d/f durably holds the given text.
func withFile(t *testing.T, text string) (*FS, vfs.File) {
	m := New()
	check(t, m.MkdirAll("/d"))
	f, err := m.Create("/d/f")
	check(t, err, put(f, text, 0), f.Sync(), m.SyncDir("/d"))
	return m, f
}

func wantAfterCrashes(t *testing.T, m *FS, look func(*FS) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(200) {
		a, b := look(m.Crash(rand.New(rand.NewPCG(seed, 0)))), look(m.Crash(rand.New(rand.NewPCG(seed, 0))))
		seen[a] = true
		if a != b {
			t.Fatalf("seed %d gave %q, then %q", seed, a, b)
		}
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("crashes left %q, want %q", got, want)
	}
}

func fileText(m *FS) string { return get(m, "/d/f") }
func names(m *FS) string    { return strings.Join(m.Names(), " ") }

// trace runs a random sequence of file operations on the given file system, and
// returns what it observed after each operation.
func trace(t *testing.T, disk vfs.FS, dir string, seed uint64) (seen []string) {
	rng := rand.New(rand.NewPCG(seed, 0))
	name := func() string { return filepath.Join(dir, fmt.Sprint(rng.IntN(3))) }
	check(t, disk.MkdirAll(dir))
	f, err := disk.Create(name())
	check(t, err)
	defer func() { f.Close() }()
	for range 100 {
		var err error
		switch op := rng.IntN(8); op {
		case 0, 1:
			var next vfs.File
			if next, err = []func(string) (vfs.File, error){disk.Create, disk.OpenWrite}[op](name()); err == nil {
				f.Close()
				f = next
			}
		case 2:
			err = disk.Rename(name(), name())
		case 3:
			err = disk.Remove(name())
		case 4:
			err = f.Truncate(rng.Int64N(30))
		case 5:
			size, _ := f.Size()
			err = f.Allocate(size, 1+rng.Int64N(9))
		default:
			err = put(f, "ab\x00c\x00"[:1+rng.IntN(5)], rng.Int64N(30))
		}
		list, _ := disk.List(dir)
		size, _ := disk.Size(name())
		buf := make([]byte, 20)
		n, readErr := f.ReadAt(buf, rng.Int64N(20))
		seen = append(seen, fmt.Sprint(err == nil, errors.Is(err, fs.ErrNotExist), list, size, string(buf[:n]), readErr, get(disk, name())))
	}
	return seen
}

func TestBehavesLikeTheRealFileSystem(t *testing.T) {
	for seed := range uint64(10) {
		dir := filepath.Join(t.TempDir(), "a", "b")
		got, want := trace(t, New(), dir, seed), trace(t, vfs.OS(), dir, seed)
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("seed %d, step %d: got %q, want %q", seed, i, got[i], want[i])
			}
		}
	}
}

func TestCrashKeepsAnySetOfUnsyncedSectors(t *testing.T) {
	m, f := withFile(t, strings.Repeat("o", 2*sectorSize))
	check(t, put(f, "nn", sectorSize-1))
	border := func(m *FS) string { return fileText(m)[sectorSize-1 : sectorSize+1] }
	wantAfterCrashes(t, m, border, "nn", "no", "on", "oo")
	wantAfterCrashes(t, m.Kill(), border, "nn", "no", "on", "oo")
	check(t, f.Sync())
	wantAfterCrashes(t, m, border, "nn")
}

func TestCrashKeepsTheSizeApartFromTheBytes(t *testing.T) {
	m, f := withFile(t, "a")
	check(t, put(f, "b", 1))
	wantAfterCrashes(t, m, fileText, "a", "a\x00", "ab")
}

func TestCrashKeepsAnySetOfUnsyncedNames(t *testing.T) {
	m, _ := withFile(t, "a")
	_, err := m.Create("/d/new")
	check(t, err, m.Rename("/d/f", "/d/g"), m.SyncDir("/"))
	wantAfterCrashes(t, m, names, "/d/f", "/d/f /d/new", "/d/g", "/d/g /d/new")
	check(t, m.SyncDir("/d"))
	wantAfterCrashes(t, m, names, "/d/g /d/new")
}

func TestFailedSyncForgetsWhatWasWaiting(t *testing.T) {
	m, f := withFile(t, "old")
	check(t, put(f, "new", 0))
	m.SetFault(func(string, string) error { return syscall.EIO })
	if err := errors.Join(f.Sync(), put(f, "bad", 0)); !errors.Is(err, syscall.EIO) {
		t.Fatalf("got %v", err)
	}
	m.SetFault(nil)
	check(t, f.Sync())
	if fileText(m) != "new" {
		t.Errorf("the cache holds %q", fileText(m))
	}
	wantAfterCrashes(t, m, fileText, "new", "old")
	check(t, put(f, "new", 0), f.Sync())
	wantAfterCrashes(t, m, fileText, "new")
}

func TestFullDiskTakesWritesOnlyInClaimedSpace(t *testing.T) {
	m, f := withFile(t, "a")
	check(t, f.Allocate(1, 2))
	m.SetFull(true)
	check(t, put(f, "bc", 1))
	_, createErr := m.Create("/d/g")
	for i, err := range []error{createErr, put(f, "d", 3), f.Allocate(3, 1), m.MkdirAll("/e")} {
		if !vfs.IsNoSpace(err) {
			t.Errorf("operation %d: %v", i, err)
		}
	}
}

func TestKillKeepsDataAndDropsLocks(t *testing.T) {
	m, f := withFile(t, "a")
	_, err := m.Lock("/d")
	check(t, err, put(f, "b", 0))
	if _, err := m.Lock("/d"); !errors.Is(err, vfs.ErrLocked) {
		t.Errorf("second lock: %v", err)
	}
	after := m.Kill()
	_, err = after.Lock("/d")
	check(t, err, put(f, "c", 0))
	if fileText(after) != "b" {
		t.Errorf("got %q", fileText(after))
	}
}

func TestCorruptionIsDurable(t *testing.T) {
	m, _ := withFile(t, "ab")
	m.Corrupt("/d/f", 1)
	m.Corrupt("/d/f", 2)
	wantAfterCrashes(t, m, fileText, "a\x9d")
}
