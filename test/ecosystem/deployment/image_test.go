//go:build ecosystem && linux

package deployment

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// An image is a built container image: its root file system, and the Dockerfile's
// settings for running it.
type image struct {
	root                 string
	Env, Entrypoint, Cmd []string
	WorkingDir           string
}

// buildImage builds the image from the repository's Dockerfile. It needs no container
// registry, because it creates the two base images itself: a minimal Debian, and the
// same with this machine's Go toolchain.
func buildImage(t *testing.T) image {
	harness.Require(t, "buildah", "buildah")
	store := t.TempDir()
	buildah := func(args ...string) string {
		t.Helper()
		return run(t, append([]string{"buildah", "--root", store + "/root", "--runroot", store + "/run", "--storage-driver", "vfs"}, args...)...)
	}
	base := buildah("from", "scratch")
	buildah("add", "--quiet", base, debian(t), "/")
	const path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	buildah("config", "--env", path, base)
	buildah("commit", "--quiet", base, "docker.io/library/debian:bookworm-slim")
	buildah("config", "--env", path+":/usr/local/go/bin", "--env", "GOMODCACHE=/mnt", "--env", "GOCACHE=/media", "--env", "GOPROXY=off", base)
	buildah("commit", "--quiet", base, "docker.io/library/golang:1.26-bookworm")

	run(t, "go", "-C", repo, "mod", "download")
	goDirs := strings.Split(run(t, "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"), "\n")
	buildah("bud", "--quiet", "--isolation", "chroot", "--pull-never", "--tag", "zooid",
		"-v", goDirs[0]+":/usr/local/go:ro", "-v", goDirs[1]+":/mnt", "-v", goDirs[2]+":/media", repo)

	var inspected struct{ OCIv1 struct{ Config image } }
	harness.Check(t, json.Unmarshal([]byte(buildah("inspect", "--type", "image", "zooid")), &inspected))
	built := inspected.OCIv1.Config
	built.root = buildah("mount", buildah("from", "--pull-never", "zooid"))
	return built
}

func TestComposeServicesAsContainers(t *testing.T) {
	requireRootAndTime(t)
	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	text, err := os.ReadFile(repo + "/packaging/compose.yaml")
	harness.Check(t, err)
	harness.Check(t, yaml.Unmarshal(text, &compose))
	built, dir, hosts := buildImage(t), t.TempDir(), newNetwork(t, 3, 0)
	names := harness.WriteFile(t, dir+"/hosts", "127.0.0.1 localhost\n10.0.0.1 zoo1\n10.0.0.2 zoo2\n10.0.0.3 zoo3\n")

	launch := func(i int) *container {
		name := fmt.Sprint("zoo", i+1)
		options := []string{"--volatile=overlay", "--hostname", name, "--chdir", built.WorkingDir, "--kill-signal=SIGTERM", "--bind-ro", names + ":/etc/hosts"}
		volumes, command := []string{"/data", "/datalog"}, slices.Concat(built.Entrypoint, built.Cmd)
		// Run the third container as the Kubernetes manifest does: as an ordinary user, on a
		// read-only file system.
		if i == 2 {
			options[0], volumes = "--read-only", append(volumes, "/conf", "/logs")
			command = append([]string{"setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "--no-new-privs", "--bounding-set=-all"}, command...)
		}
		for _, volume := range volumes {
			source := dir + "/" + name + volume
			harness.Check(t, os.MkdirAll(source, 0o755))
			if i == 2 {
				harness.Check(t, os.Chown(source, 1000, 1000))
			}
			options = append(options, "--bind", source+":"+volume)
		}
		for _, variable := range built.Env {
			options = append(options, "--setenv", variable)
		}
		for variable, value := range compose.Services[name].Environment {
			options = append(options, "--setenv", variable+"="+value)
		}
		return hosts[i].contain(built.root, append(options, command...)...)
	}
	// inImage makes a command line run with the image's environment variables, as "docker
	// exec" would.
	inImage := func(line string) string { return "env " + strings.Join(built.Env, " ") + " " + line }

	containers := []*container{launch(0), launch(1), launch(2)}
	for _, c := range containers {
		c.await("Mode: ", inImage("zkServer.sh status"))
		if user := c.run("stat -c %u /proc/1"); user != "1000\n" {
			t.Errorf("the server runs as user %s", user)
		}
	}
	containers[0].run(inImage("zooid create /a kept"))
	containers[2].await("kept", inImage("zooid get /a"))

	for _, c := range containers {
		if code := c.stop(syscall.SIGTERM); code != 0 {
			t.Errorf("a container stopped with exit code %d", code)
		}
	}
	launch(1)
	launch(2).await("kept", inImage("zooid get /a"))
}
