//go:build interop

package monitoring

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestPromtoolAcceptsTheRules(t *testing.T) {
	t.Parallel()
	harness.Require(t, "/usr/bin/promtool", "prometheus")
	// The test cache sees only the files that the test itself reads, so promtool gets copies.
	dir := t.TempDir() + "/"
	for _, name := range []string{"prometheus.yaml", "alerts.yaml", "alerts_test.yaml"} {
		harness.WriteFile(t, dir+name, harness.ReadFile(t, prometheusFiles+name))
	}
	harness.Run(t, harness.Command(t, "/usr/bin/promtool", "check", "config", dir+"prometheus.yaml"))
	harness.Run(t, harness.Command(t, "/usr/bin/promtool", "test", "rules", dir+"alerts_test.yaml"))
}

func TestPrometheusFillsTheDashboardAndFiresAlerts(t *testing.T) {
	t.Parallel()
	harness.Require(t, "/usr/bin/prometheus", "prometheus")
	c, leader := start(t, cluster.Zooid.Times(3), map[string]string{
		"client.portUnification": "true", "ssl.clientAuth": "none", "ssl.keyStore.location": keyStore(t, 7*24*time.Hour), "audit.enable": "true",
	})
	p := startPrometheus(t, c)
	p.await(`count(zooid_ready == 1) == 3`)

	// Rates and quantiles have values only while there is traffic.
	client := harness.Connect(t, leader)
	client.OK(rawclient.Create("/a", nil, wire.Persistent))
	for _, query := range dashboardQueries(t) {
		harness.Eventually(t, "data for "+query, func() bool {
			client.OK(rawclient.SetData("/a", nil, rawclient.AnyVersion), rawclient.GetData("/a", false))
			return p.hasData(query)
		})
	}
	// A rule on a misspelt metric would never fire, and its unit test could repeat the mistake.
	selector := regexp.MustCompile(`\w*\{[^}]*\}`)
	for _, rule := range alertRules(t) {
		for _, series := range selector.FindAllString(rule.Expr, -1) {
			p.await(series)
		}
	}

	p.await(`count(ALERTS{alertname="ZooidCertificateExpiring", alertstate="firing", port="client"}) == 3`)
	if p.hasData(`ALERTS{alertname!="ZooidCertificateExpiring", alertstate="firing"}`) {
		t.Errorf("a false alarm: %s", request(t, "http://"+p.Addr()+"/api/v1/alerts", nil).body)
	}
	snapshot(t, leader).want(t, http.StatusUnauthorized)
	p.await(fmt.Sprintf(`ALERTS{alertname="ZooidAdminDenied", alertstate="firing", instance=%q}`, leader.SpareAddr(1)))

	// These two rules wait for minutes before they fire, so it is enough that they are pending.
	follower := c.VotersBut(leader)[0]
	follower.Kill()
	p.await(fmt.Sprintf(`ALERTS{alertname="ZooidDown", instance=%q}`, follower.SpareAddr(1)))
	p.await(`ALERTS{alertname="ZooidFollowerMissing"}`)
	harness.WantMatch(t, request(t, "http://"+p.Addr()+"/metrics", nil).body,
		`\nprometheus_rule_evaluation_failures_total\{.*\} 0\n`, `\nprometheus_template_text_expansion_failures_total 0\n`)
}

// keyStore returns the path of a key with a self-signed certificate that is valid for the given time.
func keyStore(t *testing.T, valid time.Duration) string {
	key := harness.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "node"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(valid)}
	cert := harness.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return harness.TempFile(t, "node.pem", string(slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(key))}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))))
}

// dashboardQueries returns the queries of the dashboard's panels and variables, as Grafana would
// fill them in.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	harness.Check(t, json.Unmarshal([]byte(harness.ReadFile(t, "../../packaging/grafana/dashboard.json")), &dashboard))
	fill := strings.NewReplacer("$ensemble", "main", "$instance", ".*", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, fill.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	labelValues := regexp.MustCompile(`^label_values\((.*)\}, (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(fill.Replace(variable.Query), `${1}, ${2}!=""}`))
		}
	}
	return queries
}

type prometheus struct {
	*cluster.Program
	t *testing.T
}

// startPrometheus runs Prometheus with the shipped rules and configuration. It changes only the
// targets and the intervals.
func startPrometheus(t *testing.T, c *cluster.Cluster) prometheus {
	program, err := cluster.NewProgram("prometheus")
	harness.Check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(program.Log())
		}
		program.Close()
	})
	var targets []string
	for _, s := range c.Servers {
		targets = append(targets, s.SpareAddr(1))
	}
	const sampleTargets = "zk1:7000, zk2:7000, zk3:7000"
	sample := harness.ReadFile(t, prometheusFiles+"prometheus.yaml")
	if !strings.Contains(sample, sampleTargets) {
		t.Fatalf("prometheus.yaml lacks the targets %s", sampleTargets)
	}
	harness.WriteFile(t, program.Dir()+"/prometheus.yaml", strings.NewReplacer("15s", "1s", sampleTargets, strings.Join(targets, ", ")).Replace(sample))
	harness.WriteFile(t, program.Dir()+"/alerts.yaml", harness.ReadFile(t, prometheusFiles+"alerts.yaml"))
	harness.Check(t, program.Start("/usr/bin/prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+program.Addr()))
	harness.Eventually(t, "Prometheus is ready", func() bool {
		harness.Check(t, program.Crash())
		reply, err := http.Get("http://" + program.Addr() + "/-/ready")
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusOK
	})
	return prometheus{program, t}
}

// hasData reports whether a query returns a number. NaN does not count, because Grafana draws
// nothing for it.
func (p prometheus) hasData(query string) bool {
	p.t.Helper()
	type sample struct{ Value [2]any }
	var answer struct{ Data struct{ Result []sample } }
	reply := request(p.t, "http://"+p.Addr()+"/api/v1/query?query="+url.QueryEscape(query), nil).want(p.t, http.StatusOK)
	harness.Check(p.t, json.Unmarshal([]byte(reply.body), &answer))
	return slices.ContainsFunc(answer.Data.Result, func(s sample) bool { return s.Value[1] != "NaN" })
}

func (p prometheus) await(query string) {
	p.t.Helper()
	harness.Eventually(p.t, "data for "+query, func() bool { return p.hasData(query) })
}
