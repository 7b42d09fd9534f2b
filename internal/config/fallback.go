package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// Sometimes zoo.cfg cannot be replaced, for example on a read-only mount or when the file itself
// is a mount point. Apache then logs an error, and forgets every reconfig at its next start. A
// server that forgets a reconfig could form a quorum with voters that have since been replaced.
// So in that case zooid stores the membership in a fallback file in the data directory.

const (
	fallbackName   = "zooid-membership"
	fallbackFormat = 1
)

// A fallbackFile is the JSON content of the file zooid-membership. Each membership in it has the
// format of quorum.Membership.Text.
type fallbackFile struct {
	Format int `json:"format"`
	// Configured is the membership that zoo.cfg listed when this file was written. If an
	// operator has edited that list since, this file is ignored.
	Configured string `json:"configured"`
	Members    string `json:"members"`
	Next       string `json:"next,omitempty"`
	Self       string `json:"self"`
}

// Save durably stores the active membership, and also the proposed membership `next` unless that
// is nil. If zoo.cfg or the dynamic files cannot be written, Save writes the fallback file in
// the data directory instead, and calls the callback `warn` with the reason.
func (r Reconfig) Save(self quorum.Member, active, next *quorum.Membership, warn func(error)) error {
	saveErr := r.saveBesideZooCfg(self, active, next)
	if saveErr == nil {
		if err := os.Remove(r.fallbackPath); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return syncDir(r.fallbackPath)
	}
	// The file's Self field is read back with ParseMembership, which requires at least one
	// participant. So store this server as a participant, even if it is an observer.
	self.Observer = false
	saved := fallbackFile{Format: fallbackFormat, Configured: r.configured, Members: active.Text(), Self: self.String()}
	if next != nil {
		saved.Next = next.Text()
	}
	text, err := json.MarshalIndent(saved, "", "  ")
	if err == nil {
		err = replaceFile(r.fallbackPath, string(text)+"\n", 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot store the membership beside zoo.cfg (%s), or in the data directory: %w", saveErr.Error(), err)
	}
	warn(fmt.Errorf("%w; the membership is in %s instead, which Apache does not read", saveErr, r.fallbackPath))
	return nil
}

// adoptFallback replaces the membership from zoo.cfg with the one in the fallback file, if that
// file exists. (A server saves its membership there when it cannot rewrite zoo.cfg.) The file is
// ignored if the membership from zoo.cfg has a newer version. It is also ignored if that membership
// has no version and an operator has edited it since the fallback file was written.
func (l *loader) adoptFallback() {
	c, r := l.Config, &l.Config.Reconfig
	if r.File == "" {
		return
	}
	r.fallbackPath, r.configured = filepath.Join(c.DataDir, fallbackName), c.Membership().Text()
	if err := vfs.Writable(filepath.Dir(r.File)); err != nil {
		l.warn(l.origin("reconfigEnabled"), "the directory of this file cannot be written to (%v), so changes of membership are kept in %s, "+
			"which Apache does not read", withoutPath(err), r.fallbackPath)
	}
	configured, members, next, self, err := readFallback(r.fallbackPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return
	case err != nil:
		l.fail(Origin{Source: r.fallbackPath}, "cannot be read: %v; list the present members in %s, and remove this file", withoutPath(err), r.File)
		return
	case c.MembershipVersion == 0 && configured != r.configured, c.MembershipVersion > members.Version:
		return
	}
	l.warn(Origin{Source: r.fallbackPath}, "its membership, of version %x, overrules that of %s, which could not be rewritten", members.Version, r.File)
	c.Members, c.MembershipVersion, r.Next, r.Unlisted = members.Members, members.Version, next, self
	if own := c.Self(); own.ClientAddr != "" {
		c.ClientAddr = own.ClientListenAddr()
	}
}

func readFallback(path string) (configured string, members, next *quorum.Membership, self quorum.Member, err error) {
	text, err := readText(path)
	if err != nil {
		return "", nil, nil, self, err
	}
	var saved fallbackFile
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return "", nil, nil, self, err
	}
	if saved.Format != fallbackFormat {
		return "", nil, nil, self, fmt.Errorf("it has format %d, of a later release", saved.Format)
	}
	own, err := ParseMembership(saved.Self)
	if err != nil {
		return "", nil, nil, self, err
	}
	if members, err = ParseMembership(saved.Members); err == nil && saved.Next != "" {
		next, err = ParseMembership(saved.Next)
	}
	return saved.Configured, members, next, own.Members[0], err
}
