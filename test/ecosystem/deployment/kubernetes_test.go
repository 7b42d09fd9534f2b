//go:build ecosystem && linux

package deployment

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// The Kubernetes cluster has no worker node, so the pods are created and admitted, but
// never run.
func TestManifestOnAnAPIServer(t *testing.T) {
	requireRootAndTime(t)
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; conda-forge has it in etcd, kubernetes-server or kubernetes-client", err)
		}
	}
	dir, h := t.TempDir(), newNetwork(t, 1, 0)[0]
	key := dir + "/accounts.key"
	run(t, "openssl", "genrsa", "-out", key, "2048")
	config := harness.WriteFile(t, dir+"/config", `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}],
		"users": [{"name": "test", "user": {"token": "secret"}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`)
	kubectl := func(args ...string) []string {
		return slices.Concat([]string{"kubectl", "--kubeconfig", config, "--cache-dir", dir + "/cache"}, args)
	}

	h.start("etcd", "--data-dir", dir+"/etcd")
	h.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address", h.ip, "--cert-dir", dir,
		"--service-cluster-ip-range=10.1.0.0/24", "--token-auth-file", harness.WriteFile(t, dir+"/tokens", "secret,test,1,system:masters\n"),
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file", key, "--service-account-signing-key-file", key)
	h.await("ok", kubectl("get", "--raw", "/readyz")...)
	h.start("kube-controller-manager", "--kubeconfig", config, "--leader-elect=false", "--secure-port=0",
		"--controllers=statefulset-controller,disruption-controller,serviceaccount-controller")
	h.await("default", kubectl("get", "serviceaccounts")...)
	h.run(kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")...)

	const manifest = repo + "/packaging/kubernetes.yaml"
	apply := func(file string) []string {
		return kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", file)
	}
	h.run(apply(manifest)...)
	text, err := os.ReadFile(manifest)
	harness.Check(t, err)
	for i := range 3 {
		// A pod's DNS name begins with its host name and subdomain. The pod's line in
		// ZOO_SERVERS must use that name.
		name := fmt.Sprintf("zooid-%d.zooid-peers", i)
		h.await(name, kubectl("get", "pod", fmt.Sprint("zooid-", i), "-o", "jsonpath={.spec.hostname}.{.spec.subdomain}")...)
		h.run(kubectl("get", "persistentvolumeclaim", fmt.Sprint("data-zooid-", i))...)
		if line := fmt.Sprintf("server.%d=%s:", i+1, name); !strings.Contains(string(text), line) {
			t.Errorf("the manifest lacks %s", line)
		}
	}
	h.await("3 2", kubectl("get", "poddisruptionbudget", "zooid", "-o", "jsonpath={.status.expectedPods} {.status.desiredHealthy}")...)

	misspelt := harness.WriteFile(t, dir+"/misspelt.yaml", strings.Replace(string(text), "readinessProbe", "readynessProbe", 1))
	if out, err := h.try(apply(misspelt)...); err == nil || !strings.Contains(out, "readynessProbe") {
		t.Errorf("a misspelt field gave %v:\n%s", err, out)
	}
}
