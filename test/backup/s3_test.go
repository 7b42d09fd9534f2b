//go:build interop

package backup

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// An outage is a way in which the store fails.
type outage int32

const (
	working outage = iota
	refusing
	// losingReplies carries a write out, and then cuts the connection.
	losingReplies
)

// startS3 starts SeaweedFS with the bucket "backups", and points this process's environment at it. The
// result makes the way to it fail.
func startS3(t *testing.T) *atomic.Int32 {
	t.Helper()
	harness.Require(t, "weed", "seaweedfs, from conda-forge")
	program := func() *cluster.Program {
		p := harness.Must(cluster.NewProgram("SeaweedFS"))
		t.Cleanup(p.Close)
		return p
	}
	flags := args("server", "-ip=127.0.0.1", "-master.telemetry=false", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=64",
		"-volume.max=30", "-volume.preStopSeconds=0", "-s3", "-s3.port.iceberg=0")
	for _, port := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		flags = append(flags, fmt.Sprintf("-%s=%d", port, program().Port()))
	}
	const key, secret = "zooid", "hunter2hunter2"
	users := fmt.Sprintf(`{"identities":[{"name":"zooid","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, key, secret)
	weed := program()
	harness.Check(t, weed.Start("weed", append(flags, "-dir=.", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
		fmt.Sprint("-s3.port=", weed.Port()), "-s3.config="+harness.TempFile(t, "users.json", users))...))
	s3 := harness.Must(minio.New(weed.Addr(), &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), MaxRetries: 1}))
	for deadline := time.Now().Add(2 * time.Minute); cluster.Await("the bucket exists", func() bool {
		return weed.Crash() != nil || s3.MakeBucket(t.Context(), "backups", minio.MakeBucketOptions{}) == nil
	}) != nil && time.Now().Before(deadline); {
	}
	harness.Check(t, weed.Crash())

	var state atomic.Int32
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: weed.Addr()})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch now := outage(state.Load()); {
		case now == refusing:
			http.Error(w, "down", http.StatusServiceUnavailable)
		case now == losingReplies && r.Method == http.MethodPut:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": proxy.URL, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	return &state
}

func TestBackupsInS3(t *testing.T) {
	state := startS3(t)
	t.Run("an archive through outages", func(t *testing.T) {
		loseEverything(t, "s3://backups/prod/zk", 10*time.Second, 3, func(f follower) {
			for _, kind := range []outage{refusing, losingReplies} {
				f.catchUp()
				failures := f.metric("failures_total")
				state.Store(int32(kind))
				harness.Eventually(t, "the follower has met the outage", func() bool { return f.metric("failures_total") > failures })
				state.Store(int32(working))
			}
			f.catchUp()
		})
	})
	t.Run("one backup, and a second writer", func(t *testing.T) {
		e, s := start(t, cluster.Zooid.Times(1), nil)
		c := login(t, s)
		c.OK(create("/a", "value"))
		const file, dest = "s3://backups/monday.snapshot", "s3://backups/shared"
		e.run(0, append(args("backup", file), e.asOperator()...), "verified")
		e.run(1, append(args("backup", file), e.asOperator()...), "--overwrite")
		e.run(0, args("restore", file, "--export", "/a"), `"value"`)
		e.run(0, args("inspect", "verify", file), "ok +backup")
		e.run(3, args("restore", "s3://backups/none", t.TempDir()), "s3://backups/none")
		e.run(1, append(args("backup", "--follow", "s3://missing/x"), e.asOperator()...), "bucket")

		first := e.follow(dest)
		c.OK(create("/b", ""))
		second := e.follow(dest)
		c.OK(create("/c", ""))
		e.Eventually("the first writer has stopped", func() bool { return first.Crash() != nil })
		harness.WantContains(t, first.Log(), "taken over")
		second.catchUp()
		e.run(0, args("restore", dest, "--export", "/"), `"/b"`, `"/c"`)
	})
}
