package objects

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// answerLimit is how long the store may take to begin its answer to a request that it has received.
const answerLimit = 20 * time.Second

// A bucket is a Store under one prefix of an S3 bucket. It takes its endpoint, region and credentials
// from where AWS's own tools do.
type bucket struct {
	client       *minio.Client
	name, prefix string
	// growing is the content of the object that WriteAt last wrote. S3 cannot append, so WriteAt sends
	// all of it each time.
	growing []byte
}

func newBucket(location string) (*bucket, error) {
	name, prefix, _ := strings.Cut(location[len("s3://"):], "/")
	if name == "" || strings.ContainsAny(name, ":@") {
		// The error does not repeat the URL, which may hold a password.
		return nil, errors.New("write an S3 URL as s3://BUCKET/PREFIX; the endpoint goes in AWS_ENDPOINT_URL, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be a URL without a path, such as https://s3.example.com:9000")
	}
	providers := []credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)}
	if !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		providers = append(providers, new(credentials.IAM))
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = answerLimit
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(providers), Secure: endpoint.Scheme == "https", Transport: transport,
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: 3,
	})
	return &bucket{client: client, name: name, prefix: strings.Trim(prefix, "/")}, err
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) Where(name string) string { return "s3://" + path.Join(b.name, b.key(name)) }

func (b *bucket) describe(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	}
	return fmt.Errorf("%s: %w", b.Where(name), err)
}

func (b *bucket) List(ctx context.Context, prefix string) (list []Object, err error) {
	root := strings.TrimPrefix(b.prefix+"/", "/")
	for o := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: root + prefix, Recursive: true}) {
		if o.Err != nil {
			return nil, b.describe(prefix, o.Err)
		}
		if !strings.HasSuffix(o.Key, "/") {
			list = append(list, Object{strings.TrimPrefix(o.Key, root), o.Size})
		}
	}
	// The iterator ends without an error when ctx does.
	return list, ctx.Err()
}

func (b *bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	return body, b.describe(name, err)
}

func (b *bucket) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	_, err := b.client.PutObject(ctx, b.name, b.key(name), content, size, minio.PutObjectOptions{SendContentMd5: true})
	return b.describe(name, err)
}

func (b *bucket) WriteAt(ctx context.Context, name string, at int, data []byte) error {
	b.growing = append(b.growing[:at], data...)
	return b.Put(ctx, name, bytes.NewReader(b.growing), int64(len(b.growing)))
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	return b.describe(name, b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{}))
}
