// Package archive keeps a continuous backup: snapshots, and every committed txn after them, in a directory
// or in S3. It also reads one back, for package offline.
//
// An archive is a manifest and one or more histories. A history is a numbered folder in the layout of a
// data directory, whose txns follow each other without a gap. Whenever the servers cannot prove that they
// continue the newest history, a new one begins. So no restore ever mixes two.
//
// The manifest is written after the files that it names, so it never promises more than there is.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/tools/objects"
)

const (
	manifestName  = "zooid-archive.json"
	formatName    = "zooid-archive"
	formatVersion = 1
)

type manifest struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Writer names the process that writes the archive. One that finds another's name stops.
	Writer string `json:"writer"`
	// Histories is ordered from the oldest.
	Histories []*History `json:"histories"`
}

// A History is one unbroken run of txns.
type History struct {
	Number int `json:"number"`
	// Reason says why it does not continue the history before it.
	Reason string `json:"reason,omitempty"`
	// Snapshots is ordered from the oldest, and is never empty.
	Snapshots []snapshot `json:"snapshots"`
	// The logs reach at least the zxid Last, and have every txn that committed up to the time Until.
	Last  zxid      `json:"last"`
	Until time.Time `json:"until"`
	// EpochEnds has the last txn before each log that begins with a new epoch. The zxids alone would not
	// show that a log is missing there.
	EpochEnds []zxid `json:"epochEnds,omitempty"`
	// Instance is the server process that was last known to have this history.
	Instance string `json:"instance"`
}

type snapshot struct {
	Name string `json:"name"`
	// Time is when it had been taken.
	Time time.Time `json:"time"`
	Size int64     `json:"size"`
}

func (s snapshot) zxid() txn.Zxid {
	z, _ := store.ParseSnapshotName(s.Name)
	return z
}

// A zxid is a txn.Zxid that is hexadecimal in JSON.
type zxid txn.Zxid

func (z zxid) MarshalText() ([]byte, error) { return []byte(txn.Zxid(z).String()), nil }

func (z *zxid) UnmarshalText(text []byte) error {
	n, err := control.ParseID(string(text))
	*z = zxid(n)
	return err
}

func folderOf(number int) string { return fmt.Sprintf("%06d", number) }

// files returns the prefix of the names of the history's snapshots and logs.
func (h *History) files() string { return folderOf(h.Number) + "/version-2/" }

func (h *History) String() string {
	first := h.Snapshots[0]
	text := fmt.Sprintf("history %s, from %v at %s to %v at %s", folderOf(h.Number),
		first.zxid(), first.Time.Format(time.RFC3339), txn.Zxid(h.Last), cmp.Or(h.Until, first.Time).Format(time.RFC3339))
	if h.Reason != "" {
		text += ", begun because " + h.Reason
	}
	return text
}

func readManifest(ctx context.Context, s objects.Store) (*manifest, error) {
	text, err := objects.ReadAll(ctx, s, manifestName)
	if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(text, &m)
	if m.Format == formatName && m.Version != formatVersion {
		return nil, fmt.Errorf("%s has version %d, and this zooid reads %d", s.Where(manifestName), m.Version, formatVersion)
	}
	if err != nil || m.Format != formatName || slices.ContainsFunc(m.Histories, isMalformed) {
		return nil, fmt.Errorf("%s is damaged; each numbered folder beside it is a data directory that zooid restore reads by itself", s.Where(manifestName))
	}
	return &m, nil
}

func isMalformed(h *History) bool {
	return h == nil || len(h.Snapshots) == 0 || slices.ContainsFunc(h.Snapshots, func(s snapshot) bool {
		_, ok := store.ParseSnapshotName(s.Name)
		return !ok || s.Name != path.Base(s.Name)
	})
}

func (m *manifest) write(ctx context.Context, s objects.Store) error {
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	return s.Put(ctx, manifestName, bytes.NewReader(text), int64(len(text)))
}

// A log is one of a history's log files.
type log struct {
	objects.Object
	first txn.Zxid
}

// logs lists a history's logs, from the oldest.
func (h *History) logs(ctx context.Context, s objects.Store) ([]log, error) {
	all, err := s.List(ctx, h.files())
	return h.logsAmong(all), err
}

func (h *History) logsAmong(all []objects.Object) (logs []log) {
	for _, o := range all {
		folder, name := path.Split(o.Name)
		if z, ok := store.ParseLogName(name); ok && folder == h.files() {
			logs = append(logs, log{o, z})
		}
	}
	slices.SortFunc(logs, func(a, b log) int { return cmp.Compare(a.first, b.first) })
	return logs
}

// from returns the logs from the one that holds the txn z, or that would hold the next.
func from(logs []log, z txn.Zxid) []log {
	for len(logs) > 1 && logs[1].first <= z {
		logs = logs[1:]
	}
	return logs
}
