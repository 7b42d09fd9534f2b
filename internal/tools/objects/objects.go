// Package objects stores named files in a directory or in an S3 bucket, behind one interface. What a
// method has written is durable when it returns, and a method that has failed may be called again.
package objects

import (
	"context"
	"io"
	"strings"
)

// An Object is one stored file. Its name is relative to the Store, with slashes between its parts.
type Object struct {
	Name string
	Size int64
}

// A Store is a directory, or a prefix in a bucket. A missing object gives an error that matches
// fs.ErrNotExist.
type Store interface {
	// List returns the objects whose names begin with a prefix, which is empty or ends in a slash.
	List(ctx context.Context, prefix string) ([]Object, error)
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Put replaces an object in one step.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	// WriteAt cuts an object to `at` bytes, and appends data. Unless `at` is 0, the previous call of
	// WriteAt to a bucket must have been for the same object. A crash may leave a part of data.
	WriteAt(ctx context.Context, name string, at int, data []byte) error
	// Remove deletes an object, if it exists.
	Remove(ctx context.Context, name string) error
	// Where returns an object's path or URL, for a message.
	Where(name string) string
}

// IsURL reports whether a location names something in S3.
func IsURL(location string) bool { return strings.HasPrefix(strings.ToLower(location), "s3://") }

// At returns the Store at the path of a directory or at an S3 URL, without touching it.
func At(location string) (Store, error) {
	if IsURL(location) {
		return newBucket(location)
	}
	return newDirectory(location)
}

// ReadAll returns the content of an object.
func ReadAll(ctx context.Context, s Store, name string) ([]byte, error) {
	in, err := s.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(in)
}
