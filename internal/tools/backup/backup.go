// Package backup fetches a snapshot from a running server's AdminServer.
//
// A backup is the server's snapshot file, byte for byte. The file gets its
// final name only after it is durable and has been verified by loading it, and
// only its owner may read it. Package offline restores backups.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/offline"
	"github.com/zooid/zooid/internal/tools/remote"
)

// stallLimit is how long a download may make no progress.
const stallLimit = time.Minute

// Options say what Take may do.
type Options struct {
	Overwrite bool
	// AllowInexact accepts a fuzzy snapshot: one that Apache wrote while it was
	// applying txns.
	AllowInexact bool
	// Stage is called at the start of each step, with the step's approximate
	// size in bytes, or -1 if unknown. It returns a function that Take calls
	// after each chunk of that step, with the chunk's size in bytes. Stage may be nil.
	Stage func(what string, total int64) func(bytes int)
}

// Taken describes a backup.
type Taken struct {
	Zxid     txn.Zxid
	Nodes    int
	Bytes    int64
	Warnings []string
	// Instance names the server process that gave it, if that is a zooid.
	Instance string
}

// TempPattern matches the name of the file to which a snapshot is downloaded.
const TempPattern = ".zooid-backup-*.tmp"

// Fetch downloads a snapshot to a temporary file, verifies it, and passes the open file to
// `use`. The file is in the given directory, or in the system's if that is empty.
func Fetch(ctx context.Context, from remote.Admin, dir string, opts Options, use func(*os.File, Taken) error) (Taken, error) {
	if opts.Stage == nil {
		opts.Stage = func(string, int64) func(int) { return func(int) {} }
	}
	temp, err := os.CreateTemp(dir, TempPattern)
	if err != nil {
		return Taken{}, fmt.Errorf("cannot write in %s: %w", cmp.Or(dir, os.TempDir()), errors.Unwrap(err))
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := from.Confirm(ctx); err != nil {
		return Taken{}, err
	}
	taken, err := download(ctx, from, temp, opts)
	if err != nil {
		return Taken{}, err
	}
	st, err := offline.Source{Path: temp.Name(), Progress: opts.Stage("verifying", taken.Bytes)}.Load(offline.Target{AllowInexact: opts.AllowInexact})
	if err != nil {
		return Taken{}, fmt.Errorf("the backup was not kept: %w", err)
	}
	taken.Zxid, taken.Nodes, taken.Warnings = max(taken.Zxid, st.Zxid), st.Stats().Nodes, st.Warnings
	st.Close()
	if _, err := temp.Seek(0, io.SeekStart); err != nil || ctx.Err() != nil {
		return Taken{}, cmp.Or(err, ctx.Err())
	}
	return taken, use(temp, taken)
}

// Take writes a backup to dest. After an error, dest is either unchanged or a
// complete backup.
func Take(ctx context.Context, from remote.Admin, dest string, opts Options) (Taken, error) {
	// A server allows only one snapshot every five minutes by default, so make
	// the local checks before asking for it.
	if err := checkDest(dest, opts.Overwrite); err != nil {
		return Taken{}, err
	}
	return Fetch(ctx, from, filepath.Dir(dest), opts, func(temp *os.File, _ Taken) error {
		// Unlike a rename, a hard link fails if another process has created dest in
		// the meantime.
		name := os.Link
		if opts.Overwrite {
			name = os.Rename
		}
		if err := name(temp.Name(), dest); err != nil {
			return err
		}
		return vfs.OS().SyncDir(filepath.Dir(dest))
	})
}

// Upload is Take for an S3 URL.
func Upload(ctx context.Context, from remote.Admin, url string, opts Options) (Taken, error) {
	if strings.Count(url, "/") < 3 || strings.HasSuffix(url, "/") {
		return Taken{}, errors.New("the URL must end in the backup's name, as s3://backups/monday.snapshot does")
	}
	s, err := objects.At(url)
	if err != nil {
		return Taken{}, err
	}
	if !opts.Overwrite {
		if old, err := s.Open(ctx, ""); err == nil {
			old.Close()
			return Taken{}, fmt.Errorf("%s exists; choose another name, or add --overwrite", url)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return Taken{}, err
		}
	}
	return Fetch(ctx, from, "", opts, func(temp *os.File, taken Taken) error { return s.Put(ctx, "", temp, taken.Bytes) })
}

func checkDest(dest string, overwrite bool) error {
	info, err := os.Lstat(dest)
	switch {
	case dest == "" || strings.HasSuffix(dest, "/"), err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%q is not the name of a plain file; give one, such as backups/monday.snapshot", dest)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !overwrite:
		return fmt.Errorf("%s exists; choose another name, or add --overwrite", dest)
	}
	return err
}

func download(ctx context.Context, from remote.Admin, to *os.File, opts Options) (Taken, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	opts.Stage("waiting for the snapshot", -1)(0)
	resp, err := from.Snapshot(ctx)
	if err != nil {
		return Taken{}, err
	}
	defer resp.Body.Close()
	z, err := strconv.ParseInt(resp.Header.Get("last_zxid"), 0, 64)
	size, badSize := strconv.ParseInt(resp.Header.Get("snapshot_size"), 10, 64)
	if err != nil || badSize != nil || size < 0 || size > offline.MaxBackup {
		return Taken{}, fmt.Errorf("%s announces no zxid, or no size of at most %d GiB", from.URL, offline.MaxBackup>>30)
	}
	stall := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing came for %v", stallLimit)) })
	defer stall.Stop()
	count := opts.Stage("downloading", size)
	got, err := io.Copy(to, io.TeeReader(io.LimitReader(resp.Body, size+1), counter(func(n int) {
		stall.Reset(stallLimit)
		count(n)
	})))
	if err == nil && got != size {
		err = errors.New("that is not the size that was announced")
	}
	if err != nil {
		return Taken{}, fmt.Errorf("the backup was not kept: the download ended after %d of %d bytes: %w", got, size, err)
	}
	return Taken{Zxid: txn.Zxid(z), Bytes: size, Instance: resp.Header.Get(control.InstanceHeader)}, to.Sync()
}

type counter func(bytes int)

func (c counter) Write(p []byte) (int, error) {
	c(len(p))
	return len(p), nil
}
