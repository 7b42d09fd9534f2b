package dev

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/zooid/zooid/internal/config"
)

// A Shape is the number of voters and observers in an ensemble. It is stored in dev.json.
type Shape struct {
	Servers   int `json:"servers"`
	Observers int `json:"observers"`
}

func (s Shape) size() int { return s.Servers + s.Observers }

// An ensembleDir is the locked directory of one ensemble. It holds dev.json, and a
// subdirectory for each server with that server's zoo.cfg, log and data.
type ensembleDir struct {
	path     string
	lock     *flock.Flock
	previous *Shape // the server counts that an earlier run stored, or nil
}

func openEnsembleDir(path string) (*ensembleDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, fmt.Errorf("%w; use another --dir", err)
	}
	d := &ensembleDir{path: path, lock: flock.New(filepath.Join(path, "dev.lock"))}
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("%s is in use by another zooid dev; stop that one, or use another --dir", path)
	}
	data, err := os.ReadFile(d.shapeFile())
	if err == nil {
		err = json.Unmarshal(data, &d.previous)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.close()
		return nil, fmt.Errorf("%s: %w; repair the file, or use another --dir", d.shapeFile(), err)
	}
	return d, nil
}

func (d *ensembleDir) close() { d.lock.Close() }

func (d *ensembleDir) shapeFile() string { return filepath.Join(d.path, "dev.json") }
func (d *ensembleDir) serverDir(id int64) string {
	return filepath.Join(d.path, fmt.Sprint("server-", id))
}
func (d *ensembleDir) configFile(id int64) string { return filepath.Join(d.serverDir(id), "zoo.cfg") }
func (d *ensembleDir) logFile(id int64) string    { return filepath.Join(d.serverDir(id), "server.log") }

// write creates the files that the servers start from. It rewrites each zoo.cfg on every
// run, because other programs may have taken the previous run's ports.
func (d *ensembleDir) write(s Shape, members []member) error {
	if d.previous == nil {
		data, err := json.Marshal(s)
		if err != nil {
			return err
		}
		if err := os.WriteFile(d.shapeFile(), append(data, '\n'), 0o644); err != nil {
			return err
		}
	}
	for _, m := range members {
		dir := d.serverDir(m.ID)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "myid"), fmt.Appendln(nil, m.ID), 0o644); err != nil {
			return err
		}
		if err := os.WriteFile(d.configFile(m.ID), []byte(serverConfig(dir, m, members)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func serverConfig(dataDir string, self member, members []member) string {
	var b strings.Builder
	_, clientPort, _ := strings.Cut(self.ClientAddr, ":")
	b.WriteString("# zooid dev writes this file anew at each start.\n")
	fmt.Fprintf(&b, "dataDir=%s\nclientPort=%s\n", config.EscapeValue(dataDir), clientPort)
	_, adminPort, _ := strings.Cut(self.adminAddr, ":")
	fmt.Fprintf(&b, "admin.serverPort=%s\n", adminPort)
	b.WriteString(config.LocalSettings + "initLimit=10\nsyncLimit=5\nstandaloneEnabled=false\n")
	for _, m := range members {
		fmt.Fprintln(&b, m.Member)
	}
	return b.String()
}
