package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zooid/zooid/internal/storage/vfs"
)

// tempSuffix ends the name under which Put writes a file. The next Put of that name replaces a leftover.
const tempSuffix = ".zooid-tmp"

// A Directory is a Store in the file system, at this path. Only its owner may read the files.
type Directory string

func newDirectory(path string) (Directory, error) {
	if scheme, _, isURL := strings.Cut(path, "://"); isURL {
		return "", fmt.Errorf("a URL must begin with s3://, and not with %s://", scheme)
	}
	return Directory(path), nil
}

// Where implements Store.
func (d Directory) Where(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

// List implements Store.
func (d Directory) List(ctx context.Context, prefix string) (list []Object, err error) {
	entries, err := os.ReadDir(d.Where(prefix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, e := range entries {
		switch info, err := e.Info(); {
		case errors.Is(err, fs.ErrNotExist), e.Name() == "lost+found":
		case err != nil:
			return nil, err
		case e.IsDir():
			below, err := d.List(ctx, prefix+e.Name()+"/")
			if err != nil {
				return nil, err
			}
			list = append(list, below...)
		case !strings.HasSuffix(e.Name(), tempSuffix):
			list = append(list, Object{prefix + e.Name(), info.Size()})
		}
	}
	return list, nil
}

// Open implements Store.
func (d Directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(d.Where(name))
}

// Put implements Store.
func (d Directory) Put(_ context.Context, name string, content io.Reader, _ int64) error {
	path := d.Where(name)
	// All files of a folder share one temporary name, so crashes cannot leave more than one behind.
	temp := filepath.Join(filepath.Dir(path), tempSuffix)
	f, err := create(temp)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(path))
}

func create(path string) (*os.File, error) {
	if err := vfs.OS().MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// WriteAt implements Store.
func (d Directory) WriteAt(_ context.Context, name string, at int, data []byte) (err error) {
	var f *os.File
	if at == 0 {
		f, err = create(d.Where(name))
	} else {
		f, err = os.OpenFile(d.Where(name), os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, int64(at)); err == nil {
		err = f.Truncate(int64(at + len(data)))
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil && at == 0 {
		err = vfs.OS().SyncDir(filepath.Dir(f.Name()))
	}
	return err
}

// Remove implements Store. It also removes the folders that this leaves empty.
func (d Directory) Remove(_ context.Context, name string) error {
	if err := os.Remove(d.Where(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := filepath.Dir(name); dir != "." && os.Remove(d.Where(dir)) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
