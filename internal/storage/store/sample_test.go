package store

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

var rewrite = flag.Bool("rewrite", false, "write the directories in testdata again")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A treeSink is a Sink that loads into a real tree.Tree.
type treeSink struct{ *tree.Tree }

func newTreeSink(t testing.TB) *treeSink {
	s := &treeSink{tree.New(tree.Options{})}
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *treeSink) Apply(t *txn.Txn) { s.Tree.Apply(t, nil) }

func (s *treeSink) DigestIsPortable() bool { return s.HasOnlyASCIIPaths() }

func (s *treeSink) Begin(z txn.Zxid, body io.Reader) error {
	o := tree.Options{ExtendedTypes: true}
	s.Close()
	s.Tree = tree.New(o)
	if body == nil {
		return nil
	}
	loader := tree.NewLoader(o, z)
	defer loader.Close()
	buf := make([]byte, 64<<10)
	for {
		n, err := body.Read(buf)
		if err != nil {
			return err
		}
		used, done, err := loader.Load(buf[:n])
		switch {
		case err != nil:
			return err
		case used < n:
			return errors.New("bytes after the tree")
		case done:
			s.Close()
			s.Tree = loader.Tree()
			return nil
		}
	}
}

func (s *treeSink) body(w io.Writer) (err error) {
	view := s.Freeze()
	defer view.Release()
	var buf []byte
	for more := true; more && err == nil; {
		buf, more = view.Next(buf[:0])
		_, err = w.Write(buf)
	}
	return err
}

func (s *treeSink) summary() string {
	return summary(s.Zxid(), s.Digest(), int64(s.Stats().Ephemerals))
}

func summary(z txn.Zxid, digest uint64, ephemerals int64) string {
	return fmt.Sprintf("zxid %v, digest %#x, %d ephemerals\n", z, digest, ephemerals)
}

// creates applies n creates under the root, and returns them encoded.
func (s *treeSink) creates(n int, data []byte) (payloads [][]byte) {
	for range n {
		z := s.Zxid() + 1
		t := txn.Txn{
			Header: txn.Header{Session: 1, Cxid: int32(z), Zxid: z, Time: 1000, Type: wire.OpCreate},
			Changes: []txn.Change{{
				Type: wire.OpCreate, Path: fmt.Appendf(nil, "/n%d", int64(z)), Data: data,
				ACL: wire.WorldACL(31), Version: int32(z),
			}},
		}
		s.Apply(&t)
		t.Digest, t.HasDigest = s.Digest(), true
		payloads = append(payloads, t.Append(nil))
	}
	return payloads
}

func openDir(t testing.TB, o Options) (*Store, *treeSink, Loaded) {
	t.Helper()
	o.AutoCreate = true
	s, err := Open(o)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	sink := newTreeSink(t)
	loaded, err := s.Load(sink)
	check(t, err)
	return s, sink, loaded
}

// writeSample writes two snapshots and two logs, with n txns in each log.
func writeSample(t testing.TB, o Options, n int) *treeSink {
	s, sink, _ := openDir(t, o)
	for range 2 {
		check(t, s.WriteSnapshot(sink.Zxid(), sink.Digest(), sink.body))
		check(t, s.Append(sink.creates(n, []byte("hi"))))
		check(t, s.Roll())
	}
	check(t, s.Close())
	return sink
}

// The interop test wrote these directories with Apache 3.8.0. Each "want" file
// holds the state that the Apache server reported.
func TestDirectoriesThatApacheWrote(t *testing.T) {
	for _, name := range []string{"apache", "apache-gz", "apache-snappy"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
			want, err := os.ReadFile(filepath.Join(dir, "want"))
			check(t, err)
			snaps, err := newDirectory(Options{DataDir: dir}.withDefaults()).snapshots()
			if err != nil || len(snaps) < 2 {
				t.Fatalf("snapshots %v, %v", snaps, err)
			}
			// Every snapshot, fuzzy or not, leads to the same tree.
			for i := len(snaps) - 1; i >= 0; i-- {
				s, sink, loaded := openDir(t, Options{DataDir: dir, Digests: true})
				if sink.summary() != string(want) || loaded.Snapshot != snaps[i].zxid || loaded.DigestMismatches != 0 {
					t.Errorf("from %s: %+v, %swant %s", snaps[i].path, loaded, sink.summary(), want)
				}
				check(t, errors.Join(s.Close(), os.Remove(snaps[i].path)))
			}
		})
	}
}

func TestFormatMatchesTheSample(t *testing.T) {
	const sample = "testdata/zooid"
	dir := t.TempDir()
	want := writeSample(t, Options{DataDir: dir, Digests: true}, 3).summary()
	if *rewrite {
		check(t, errors.Join(os.RemoveAll(sample), os.CopyFS(sample, os.DirFS(dir))))
	}
	names, err := fs.Glob(os.DirFS(dir), "*/*")
	if err != nil || len(names) != 4 {
		t.Fatalf("files %v, %v", names, err)
	}
	for _, name := range names {
		got, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		if want, err := os.ReadFile(filepath.Join(sample, name)); !bytes.Equal(got, want) {
			t.Errorf("%s is %x, want %x (%v)", name, got, want, err)
		}
	}
	sink := newTreeSink(t)
	if _, err := Inspect(Options{DataDir: sample}, sink); err != nil || sink.summary() != want {
		t.Errorf("the sample holds %s, want %s (%v)", sink.summary(), want, err)
	}
}

func TestLargeSnapshotInEveryEncoding(t *testing.T) {
	for _, method := range []string{"", gzipMethod, snappyMethod} {
		o := Options{DataDir: t.TempDir(), Compression: method, Digests: method != ""}
		want := writeSample(t, o, 8000).summary()
		if _, sink, loaded := openDir(t, o); sink.summary() != want || loaded.Snapshot != 8000 || loaded.DigestMismatches != 0 {
			t.Errorf("%q: %+v, %swant %s", method, loaded, sink.summary(), want)
		}
	}
}
