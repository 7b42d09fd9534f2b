//go:build interop

package monitoring

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestPrometheusParsesTheMetrics(t *testing.T) {
	t.Parallel()
	harness.Require(t, "/usr/lib/python3/dist-packages/prometheus_client", "python3-prometheus-client")
	_, s := start(t, cluster.Zooid.Times(3), nil)
	const path = `/a"b\n`
	creates := slices.Repeat([]rawclient.Request{rawclient.Create(path+"/", nil, wire.Sequential)}, 1024)
	harness.Connect(t, s).OK(append([]rawclient.Request{rawclient.Create(path, nil, wire.Persistent)}, creates...)...)
	parser := exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", `
import sys
from prometheus_client.parser import text_fd_to_metric_families
for family in text_fd_to_metric_families(sys.stdin):
    print(family.name, family.type, len(family.samples), *family.samples[0].labels.values())`)
	parser.Stdin = strings.NewReader(request(t, "http://"+s.SpareAddr(1)+"/metrics", nil).body)
	out, err := parser.CombinedOutput()
	if err != nil || strings.Contains(string(out), "unknown") {
		t.Fatalf("%v: %s", err, out)
	}
	harness.WantMatch(t, string(out), "\nznode_count gauge 1\n", "\nreadlatency summary 5 ", "\nfsynctime summary 3 ", "\nproposal_count counter 1\n",
		"child_list_info gauge 1 "+regexp.QuoteMeta(path)+"\n")
}

// shape adds the path and the type of every leaf of a JSON value to the map `into`, and
// returns the map. Numeric keys, such as session ids, are all written as N.
func shape(into map[string]string, at string, value any) map[string]string {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			shape(into, at+"."+regexp.MustCompile(`^\d+$`).ReplaceAllString(key, "N"), inner)
		}
	case []any:
		for _, inner := range v {
			shape(into, at+"[]", inner)
		}
	case string:
		into[at] = "string"
	case float64:
		into[at] = "number"
	case bool:
		into[at] = "boolean"
	default:
		into[at] = "null"
	}
	return into
}

func TestOutputHasApachesShape(t *testing.T) {
	t.Parallel()
	c, _ := start(t, []cluster.Kind{cluster.Apache, cluster.Zooid, cluster.Zooid}, nil)
	apache, zooid := c.Servers[0], c.Servers[1]
	harness.Check(t, c.Elect(c.Servers[2]))
	session := populate(t, apache)
	session.OK(slices.Repeat([]rawclient.Request{rawclient.SetData("/", nil, rawclient.AnyVersion)}, 128)...)
	harness.Connect(t, zooid).OK(rawclient.GetData("/e", true))

	numbers := regexp.MustCompile(`0x[0-9a-f]+|\d+`)
	for _, w := range []string{"wchs", "wchc", "wchp", "dirs", "gtmk", "cons"} {
		lines := func(s *cluster.Server) []string {
			return slices.Compact(slices.Sorted(strings.Lines(regexp.MustCompile(`lop=\w+|\[N\]`).ReplaceAllString(numbers.ReplaceAllString(harness.Word(t, s, w), "N"), ""))))
		}
		if got, want := lines(zooid), lines(apache); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, and Apache %q", w, got, want)
		}
	}
	if got, want := harness.Word(t, zooid, "hash"), harness.Word(t, apache, "hash"); got != want {
		t.Errorf("hash gives %q, and Apache %q", got, want)
	}
	// These keys are known to differ from Apache's, and docs/monitoring.md lists them.
	// Apache 3.8.0 returns null for initial_configuration.
	differs := regexp.MustCompile(`non_mtls|reachable|wildcard|initial_configuration`)
	for name := range strings.FieldsSeq(`conf cons dirs dump gtmk hash icfg isro lsnp lead obsr ruok srvr stat voting_view wchs wchc wchp zabstate nonsense`) {
		got, want := shape(map[string]string{}, name, command(t, zooid, name)), shape(map[string]string{}, name, command(t, apache, name))
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if got[key] != want[key] && !differs.MatchString(key) {
				t.Errorf("%s is %q, and Apache's %q", key, got[key], want[key])
			}
		}
	}

	files, _ := filepath.Glob(filepath.Join(apache.DataDir(), "version-2", "snapshot.*"))
	file, err := os.ReadFile(files[len(files)-1])
	harness.Check(t, err)
	restore(t, standalone(t, nil), string(file)).want(t, http.StatusOK)
}

func TestQuotaMetricsMatchApaches(t *testing.T) {
	t.Parallel()
	cluster.NeedApache(t, "3.9.0")
	var stats [][]string
	for _, kind := range []cluster.Kind{cluster.Apache, cluster.Zooid} {
		_, s := start(t, kind.Times(1), map[string]string{"enforceQuota": "true"})
		exceedAQuota(t, s)
		stats = append(stats, slices.Sorted(slices.Values(regexp.MustCompile(`zk_tenant_quota.*`).FindAllString(harness.Word(t, s, "mntr"), -1))))
	}
	if len(stats[0]) == 0 || !slices.Equal(stats[0], stats[1]) {
		t.Errorf("Apache has %q, and zooid %q", stats[0], stats[1])
	}
}

func TestBackupTellsItsZxidBothWays(t *testing.T) {
	t.Parallel()
	cluster.NeedApache(t, "3.9.0")
	for _, digests := range []string{"true", "false"} {
		settings := map[string]string{"digest.enabled": digests, "admin.snapshot.enabled": "true", "admin.restore.enabled": "true"}
		// backUp starts a server and takes a backup whose last txn is a refused write. That
		// txn changes no znode and no digest, so its zxid cannot be derived from the tree.
		backUp := func(kind cluster.Kind) (s *cluster.Server, file string, z int64) {
			_, s = start(t, kind.Times(1), settings)
			c := harness.Connect(t, s)
			c.OK(rawclient.Create("/a", nil, wire.Persistent), rawclient.SetACL("/", harness.ACL(wire.PermAll, "digest", harness.Digest("super:hunter2")), 0))
			z = c.Want(wire.NoAuth, rawclient.Delete("/a", 0)).Zxid
			return s, snapshot(t, s, "Authorization", asSuper).want(t, http.StatusOK).body, z
		}
		apache, apaches, apachesZxid := backUp(cluster.Apache)
		zooid, zooids, zooidsZxid := backUp(cluster.Zooid)
		restore(t, apache, zooids).want(t, http.StatusOK, fmt.Sprintf(`"last_zxid" : %d\b`, zooidsZxid))

		path := filepath.Join(t.TempDir(), "backup")
		harness.Check(t, os.WriteFile(path, []byte(apaches), 0o600))
		out, _ := cluster.Run(zooid.Binary(), "inspect", "verify", path)
		harness.WantMatch(t, out, fmt.Sprintf(`nodes at %#x\b`, apachesZxid))
	}
}
