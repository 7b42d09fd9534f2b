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
	"github.com/zooid/zooid/internal/testkit/harness"
)

func dataFile(s *cluster.Server, name string) string {
	return filepath.Join(s.DataDir(), "version-2", name)
}

// A value of the type files holds the contents of files by name. Trailing zero bytes are left
// out, because a server may grow or shrink the preallocated space at the end of a log.
type files map[string]string

func (e *ensemble) read(paths []string) files {
	e.T.Helper()
	contents := files{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		harness.Check(e.T, err)
		contents[filepath.Base(path)] = strings.TrimRight(string(content), "\x00")
	}
	return contents
}

// history returns the contents of the server's snapshots and txn logs.
func (e *ensemble) history(s *cluster.Server) files {
	e.T.Helper()
	return e.read(slices.Concat(s.Files("snapshot.*"), s.Files("log.*")))
}

func (e *ensemble) wantUnchanged(s *cluster.Server, before files) {
	e.T.Helper()
	if now := e.history(s); !maps.Equal(now, before) {
		e.T.Fatalf("the files of %v have changed: they were %v, and are %v",
			s, slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(now)))
	}
}

// wantKept checks that the server has a zooid-kept-* copy of each old file. snapshot.0
// is exempt, because it holds only the empty tree.
func (e *ensemble) wantKept(s *cluster.Server, old files) {
	e.T.Helper()
	kept := slices.Collect(maps.Values(e.read(s.Files("zooid-kept-*"))))
	for name, content := range old {
		if name != "snapshot.0" && !slices.Contains(kept, content) {
			e.T.Fatalf("%v has not kept its old %s; it has %v", s, name, s.Files("*"))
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
	e.T.Helper()
	content, err := os.ReadFile(path)
	harness.Check(e.T, err)
	harness.Check(e.T, os.WriteFile(path, change(content), 0o644))
}

// cut removes the last n bytes that were written to a log.
func (e *ensemble) cut(log string, n int) {
	e.T.Helper()
	e.edit(log, func(b []byte) []byte { return b[:len(bytes.TrimRight(b, "\x00"))-n] })
}

// zeroSector clears the fifth sector of the server's newest log, which lies among
// its first few dozen txns.
func (e *ensemble) zeroSector(s *cluster.Server) {
	e.T.Helper()
	const sector = 512
	all := logs(s)
	e.edit(all[len(all)-1], func(b []byte) []byte {
		clear(b[4*sector : 5*sector])
		return b
	})
}

// flipEpochBit sets the lowest clear bit of the number in an epoch file, so 1 becomes 3.
func (e *ensemble) flipEpochBit(s *cluster.Server, name string) {
	e.T.Helper()
	e.edit(dataFile(s, name), func(b []byte) []byte {
		epoch, err := strconv.ParseInt(string(bytes.TrimSpace(b)), 10, 64)
		harness.Check(e.T, err)
		return strconv.AppendInt(nil, epoch|(epoch+1), 10)
	})
}

// copyOf returns a copy of a stopped server's dataDir.
func (e *ensemble) copyOf(s *cluster.Server) string {
	e.T.Helper()
	dir := e.T.TempDir()
	harness.Check(e.T, os.CopyFS(dir, os.DirFS(s.DataDir())))
	return dir
}

// replaceData gives a stopped server the data in another dataDir. Its myid stays.
func (e *ensemble) replaceData(s *cluster.Server, dir string) {
	e.T.Helper()
	harness.Wipe(e.T, s)
	harness.Check(e.T, os.CopyFS(filepath.Join(s.DataDir(), "version-2"), os.DirFS(filepath.Join(dir, "version-2"))))
}

// unmountLogs replaces a stopped server's dataLogDir by an empty directory, as if its
// volume were not mounted. It returns a function that puts the real directory back.
func (e *ensemble) unmountLogs(s *cluster.Server) (mount func()) {
	e.T.Helper()
	volume := s.LogDir() + ".unmounted"
	harness.Check(e.T, os.Rename(s.LogDir(), volume))
	harness.Check(e.T, os.Mkdir(s.LogDir(), 0o755))
	return func() {
		harness.Check(e.T, os.RemoveAll(s.LogDir()))
		harness.Check(e.T, os.Rename(volume, s.LogDir()))
	}
}

// foreignData runs an unrelated ensemble until its epoch is at least the given one. It
// returns one member's dataDir, and the paths of the znodes in that directory.
func (e *ensemble) foreignData(epoch int64) (dir string, nodes []string) {
	e.T.Helper()
	other := launch(e.T, zooids(3))
	for other.epoch(other.Leader()) < epoch {
		other.restart(other.Servers...)
	}
	nodes = other.create("/foreign", 5)
	other.stop(other.Servers...)
	return other.Servers[0].DataDir(), nodes
}
