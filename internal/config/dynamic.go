package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/storage/vfs"
)

const (
	// nextSuffix, added to the path of zoo.cfg, names the file that holds a proposed membership.
	nextSuffix = ".dynamic.next"
	// selfSuffix, added to the path of zoo.cfg, names the file that holds this server's own
	// server.N line while the server is not a member of the ensemble. Apache has no such file.
	selfSuffix = ".dynamic.self"
)

// saveBesideZooCfg durably stores the active and the proposed membership in the files that
// Apache uses: zoo.cfg and the dynamic files next to it.
func (r Reconfig) saveBesideZooCfg(self quorum.Member, active, next *quorum.Membership) error {
	info, err := os.Stat(r.File)
	if err != nil {
		return err
	}
	// zoo.cfg may hold secrets, so all of these files get its permissions.
	write := func(path, text string) error { return replaceFile(path, text, info.Mode().Perm()) }
	if _, listed := active.Find(self.ID); !listed {
		self.Observer = false
		if err := write(r.File+selfSuffix, self.String()); err != nil {
			return err
		}
	}
	if active.Version != 0 {
		if err := r.activate(self.ID, active, write); err != nil {
			return err
		}
	}
	if next != nil {
		return write(r.File+nextSuffix, next.Text())
	}
	if err := os.Remove(r.File + nextSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncDir(r.File)
}

// activate writes m to a new dynamic configuration file, and then rewrites zoo.cfg to point at
// that file. If zoo.cfg did not point at a dynamic file before, the original zoo.cfg is kept as
// zoo.cfg.bak.
func (r Reconfig) activate(id int64, m *quorum.Membership, write func(path, text string) error) error {
	dynamic, err := filepath.Abs(fmt.Sprintf("%s.dynamic.%x", r.File, m.Version))
	if err != nil {
		return err
	}
	old, err := readText(r.File)
	if err != nil {
		return err
	}
	own, _ := m.Find(id)
	var static strings.Builder
	wasDynamic := false
	for _, p := range parseProperties(old) {
		switch key := trim(p.key); {
		case key == "dynamicConfigFile":
			wasDynamic = true
			if trim(p.value) == dynamic {
				return nil
			}
		case isMembershipKey(key), key == "peerType", key == "version":
		case own.ClientAddr != "" && (key == "clientPort" || key == "clientPortAddress"):
		case own.SecureClientAddr != "" && (key == "secureClientPort" || key == "secureClientPortAddress"):
		default:
			escapeKey := strings.NewReplacer(" ", `\ `, "=", `\=`, ":", `\:`).Replace
			fmt.Fprintf(&static, "%s=%s\n", escapeKey(EscapeValue(key)), EscapeValue(trim(p.value)))
		}
	}
	if !wasDynamic {
		original, err := os.ReadFile(r.File)
		if err == nil {
			err = write(r.File+".bak", string(original))
		}
		if err != nil {
			return err
		}
	}
	if err := write(dynamic, strings.Join(slices.Sorted(slices.Values(m.Lines())), "\n")); err != nil {
		return err
	}
	return write(r.File, static.String()+"dynamicConfigFile="+EscapeValue(dynamic)+"\n")
}

// replaceFile atomically and durably replaces the file at path.
func replaceFile(path, text string, perm fs.FileMode) error {
	f, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return syncDir(path)
}

// syncDir syncs the directory that contains the given file.
func syncDir(file string) error { return vfs.OS().SyncDir(filepath.Dir(file)) }
