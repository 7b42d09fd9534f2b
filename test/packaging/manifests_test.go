//go:build interop

package packaging

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/version"
)

// The function `at` follows a path of keys and indexes through decoded YAML, and returns the
// value there. It returns nil if there is no such value.
func at(value any, path string) any {
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		} else {
			fields, _ := value.(map[string]any)
			value = fields[step]
		}
	}
	return value
}

// wantMember checks that a container with these environment variables gets the given
// server id, and that "zooid check" accepts its zoo.cfg.
func wantMember(t *testing.T, root string, id int, env ...string) {
	t.Helper()
	c := newContainer(t, root, env...)
	c.wantID(t, id)
	// Replace the host names by loopback addresses. "zooid check" binds the address in the
	// server's own line, and the names resolve only inside the containers' network.
	harness.Run(t, c.shell(`sed -Ei 's/^(server\.([0-9])=)[^:]*/\1127.0.0.\2/' conf/zoo.cfg`))
	harness.WantContains(t, harness.Run(t, c.shell("zooid check conf/zoo.cfg")), "Verdict: READY.", "server.3")
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	harness.Require(t, "docker-compose", "docker-compose")
	var file any
	harness.Check(t, yaml.Unmarshal([]byte(harness.Run(t, exec.Command("docker-compose", "-f", repo+"/packaging/compose.yaml", "config"))), &file))
	root := unpack(t)
	for id := 1; id <= 3; id++ {
		service := at(file, fmt.Sprint("services.zoo", id))
		harness.WantContains(t, fmt.Sprint(at(service, "image")), "zooid:"+version.Zooid)
		var env []string
		variables, _ := at(service, "environment").(map[string]any)
		for name, value := range variables {
			env = append(env, fmt.Sprint(name, "=", value))
		}
		wantMember(t, root, id, env...)
	}
}

func TestKubernetesManifests(t *testing.T) {
	t.Parallel()
	objects := map[string]any{}
	for document := range strings.SplitSeq(harness.ReadFile(t, repo+"/packaging/kubernetes.yaml"), "\n---\n") {
		var object any
		harness.Check(t, yaml.Unmarshal([]byte(document), &object))
		objects[fmt.Sprint(at(object, "kind"), "/", at(object, "metadata.name"))] = at(object, "spec")
	}
	const pod = "StatefulSet/zooid.template.spec.containers.0."
	labels := at(objects, "StatefulSet/zooid.template.metadata.labels")
	for path, want := range map[string]any{
		"Service/zooid.selector":                         labels,
		"Service/zooid-peers.selector":                   labels,
		"Service/zooid-peers.clusterIP":                  "None",
		"Service/zooid-peers.publishNotReadyAddresses":   true,
		"PodDisruptionBudget/zooid.selector.matchLabels": labels,
		"PodDisruptionBudget/zooid.maxUnavailable":       1,
		"StatefulSet/zooid.selector.matchLabels":         labels,
		"StatefulSet/zooid.serviceName":                  "zooid-peers",
		"StatefulSet/zooid.podManagementPolicy":          "Parallel",
		"StatefulSet/zooid.replicas":                     3,
		pod + "image":                                    "zooid:" + version.Zooid,
		pod + "startupProbe.httpGet.path":                "/livez",
		pod + "livenessProbe.httpGet.path":               "/livez",
		pod + "readinessProbe.httpGet.path":              "/readyz",
	} {
		if got := at(objects, path); got == nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
	var env []string
	variables, _ := at(objects, pod+"env").([]any)
	for _, v := range variables {
		env = append(env, fmt.Sprint(at(v, "name"), "=", at(v, "value")))
	}
	root := unpack(t)
	for ordinal := range 3 {
		wantMember(t, root, ordinal+1, append(env, fmt.Sprint("HOSTNAME=zooid-", ordinal))...)
	}
}
