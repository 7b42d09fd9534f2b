//go:build interop

package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// apacheSummary returns the last zxid, digest and ephemeral count of a running
// Apache server. Apache reports its digest only for every 128th zxid, so the
// last txn must have such a zxid.
func apacheSummary(t *testing.T, c *cluster.Cluster) string {
	t.Helper()
	server, err := c.AwaitLeader()
	check(t, err)
	history, err := server.Word("hash")
	check(t, err)
	lines := strings.Split(strings.TrimSpace(history), "\n")
	var z txn.Zxid
	var digest uint64
	_, err = fmt.Sscanf(lines[len(lines)-1], "%x: %d", &z, &digest)
	check(t, err)
	ephemerals, err := server.Metric("zk_ephemerals_count")
	check(t, err)
	return summary(z, digest, ephemerals)
}

// writeWithApache makes 128 txns in total, which cover every kind of write. The
// requests are pipelined, so that Apache's snapshots are fuzzy.
func writeWithApache(t *testing.T, server *cluster.Server) {
	dial := func() *rawclient.Conn {
		c, err := rawclient.Dial(server.Addr(), rawclient.NewSession(time.Minute))
		check(t, err)
		t.Cleanup(c.Close)
		return c
	}
	_, err := dial().Do(rawclient.Create("/gone", nil, wire.Ephemeral), rawclient.CloseSession())
	check(t, err)
	var requests []rawclient.Request
	for i := 0; len(requests) < 124; i++ {
		p := fmt.Sprint("/n", i)
		requests = append(requests,
			rawclient.Create(p, []byte(p), wire.Persistent),
			rawclient.Create(p+"/e", nil, wire.EphemeralSequential),
			rawclient.Create(p+"/c", []byte{}, wire.Container),
			rawclient.CreateTTL(p+"/t", nil, time.Hour),
			rawclient.Multi(rawclient.Check(p, 0), rawclient.SetData(p, nil, 0), rawclient.Create(p+"/m", nil, wire.Persistent)),
			rawclient.Multi(rawclient.Delete(p+"/m", 0), rawclient.Check(p, 7)),
			rawclient.Delete(p+"/m", 0),
			rawclient.Delete(p+"/m", 0),
			rawclient.SetACL(p, wire.WorldACL(1), 0),
		)
	}
	_, err = dial().Do(append(requests[:123], rawclient.Create("/end", nil, wire.Persistent))...)
	check(t, err)
}

func TestDirectoriesGoBothWays(t *testing.T) {
	for name, method := range map[string]string{"apache": "", "apache-gz": gzipMethod, "apache-snappy": snappyMethod} {
		t.Run(name, func(t *testing.T) {
			c, err := cluster.Start(cluster.Options{
				Voters:   cluster.Apache.Times(1),
				Settings: map[string]string{"snapCount": "50", "preAllocSize": "8"},
				Switches: []string{"-Dzookeeper.extendedTypesEnabled=true", "-Dzookeeper.snapshot.compression.method=" + method},
				JVMFlags: append(cluster.LightJVM(), "-Djava.library.path=/usr/lib/x86_64-linux-gnu/jni:/usr/lib/aarch64-linux-gnu/jni"),
			})
			check(t, err)
			defer c.Close()
			server, err := c.AwaitLeader()
			check(t, err)
			writeWithApache(t, server)
			want := apacheSummary(t, c)
			o := Options{DataDir: server.DataDir(), Compression: method, Digests: true}
			live := newTreeSink(t)
			if loaded, err := Inspect(o, live); err != nil || live.summary() != want || loaded.DigestMismatches != 0 {
				t.Fatalf("%+v, %v, %swant %s", loaded, err, live.summary(), want)
			}
			server.Kill()
			if sample := filepath.Join("testdata", name); *rewrite {
				check(t, os.RemoveAll(sample))
				check(t, os.CopyFS(filepath.Join(sample, versionDir), os.DirFS(filepath.Join(o.DataDir, versionDir))))
				check(t, os.WriteFile(filepath.Join(sample, "want"), []byte(want), 0o644))
			}

			// Replace Apache's files by files that zooid wrote: a snapshot of several
			// chunks, and a log that ends in preallocated zeros.
			s, sink, _ := openDir(t, o)
			sink.creates(100, make([]byte, 2000))
			check(t, s.Install(sink.Zxid(), sink.Digest(), sink.body))
			check(t, s.Append(sink.creates(28, nil)))
			s.log.abandon()
			check(t, errors.Join(s.Close(), server.Start()))
			if got := apacheSummary(t, c); got != sink.summary() {
				t.Errorf("Apache loaded %swant %s", got, sink.summary())
			}
			if n, err := server.Metric("zk_digest_mismatches_count"); n != 0 || err != nil {
				t.Errorf("Apache counted %d digest mismatches, %v", n, err)
			}
		})
	}
}
