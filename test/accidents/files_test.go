package accidents

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

func dataFile(s *cluster.Server, name string) string {
	return filepath.Join(s.DataDir(), "version-2", name)
}

// files holds the contents of files by name. It leaves out the zeros at their
// ends, because a server may claim or give back spare space in a log.
type files map[string]string

func (e *ensemble) read(paths []string) files {
	e.t.Helper()
	contents := files{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		check(e.t, err)
		contents[filepath.Base(path)] = strings.TrimRight(string(content), "\x00")
	}
	return contents
}

// history returns the server's snapshots and logs.
func (e *ensemble) history(s *cluster.Server) files {
	e.t.Helper()
	return e.read(slices.Concat(s.Files("snapshot.*"), s.Files("log.*")))
}

func (e *ensemble) wantUnchanged(s *cluster.Server, before files) {
	e.t.Helper()
	if now := e.history(s); !maps.Equal(now, before) {
		e.t.Fatalf("the files of %v have changed: they were %v, and are %v",
			s, slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(now)))
	}
}

// wantKept demands a zooid-kept-* copy of each old file. The first snapshot is
// exempt, because it holds no node.
func (e *ensemble) wantKept(s *cluster.Server, old files) {
	e.t.Helper()
	kept := slices.Collect(maps.Values(e.read(s.Files("zooid-kept-*"))))
	for name, content := range old {
		if name != "snapshot.0" && !slices.Contains(kept, content) {
			e.t.Fatalf("%v has not kept its old %s; it has %v", s, name, s.Files("*"))
		}
	}
}

// logs returns the paths of the server's txn logs, oldest first.
func logs(s *cluster.Server) []string {
	return slices.SortedFunc(slices.Values(s.Files("log.*")), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

func (e *ensemble) edit(path string, change func([]byte) []byte) {
	e.t.Helper()
	content, err := os.ReadFile(path)
	check(e.t, err)
	check(e.t, os.WriteFile(path, change(content), 0o644))
}

// cut removes the last n bytes that were written to a log.
func (e *ensemble) cut(log string, n int) {
	e.t.Helper()
	e.edit(log, func(b []byte) []byte { return b[:len(bytes.TrimRight(b, "\x00"))-n] })
}

// zeroSector clears the fifth sector of the server's newest log, which lies among
// its first few dozen txns.
func (e *ensemble) zeroSector(s *cluster.Server) {
	e.t.Helper()
	const sector = 512
	all := logs(s)
	e.edit(all[len(all)-1], func(b []byte) []byte {
		clear(b[4*sector : 5*sector])
		return b
	})
}

// flipEpochBit sets the lowest clear bit of the number in an epoch file, so 1 becomes 3.
func (e *ensemble) flipEpochBit(s *cluster.Server, name string) {
	e.t.Helper()
	e.edit(dataFile(s, name), func(b []byte) []byte {
		epoch, err := strconv.ParseInt(string(bytes.TrimSpace(b)), 10, 64)
		check(e.t, err)
		return strconv.AppendInt(nil, epoch|(epoch+1), 10)
	})
}

// wipe leaves a stopped server nothing but its myid.
func (e *ensemble) wipe(s *cluster.Server) {
	e.t.Helper()
	check(e.t, os.RemoveAll(filepath.Join(s.DataDir(), "version-2")))
}

// copyOf returns a copy of a stopped server's dataDir.
func (e *ensemble) copyOf(s *cluster.Server) string {
	e.t.Helper()
	dir := e.t.TempDir()
	check(e.t, os.CopyFS(dir, os.DirFS(s.DataDir())))
	return dir
}

// replaceData gives a stopped server the data in another dataDir. Its myid stays.
func (e *ensemble) replaceData(s *cluster.Server, dir string) {
	e.t.Helper()
	e.wipe(s)
	check(e.t, os.CopyFS(filepath.Join(s.DataDir(), "version-2"), os.DirFS(filepath.Join(dir, "version-2"))))
}

// unmountLogs leaves a stopped server an empty dataLogDir, and returns what undoes that.
func (e *ensemble) unmountLogs(s *cluster.Server) (mount func()) {
	e.t.Helper()
	volume := s.LogDir() + ".unmounted"
	check(e.t, os.Rename(s.LogDir(), volume))
	check(e.t, os.Mkdir(s.LogDir(), 0o755))
	return func() {
		check(e.t, os.RemoveAll(s.LogDir()))
		check(e.t, os.Rename(volume, s.LogDir()))
	}
}

// foreignData returns a dataDir of another ensemble, and the nodes in it. Its
// current epoch is at least the given one.
func (e *ensemble) foreignData(epoch int64) (dir string, nodes []string) {
	e.t.Helper()
	other := launch(e.t, zooids(3))
	for other.epoch(other.leader()) < epoch {
		other.restart(other.Servers...)
	}
	nodes = other.create("/foreign", 5)
	other.stop(other.Servers...)
	return other.Servers[0].DataDir(), nodes
}
