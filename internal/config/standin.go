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

// Where zoo.cfg cannot be replaced, as on a read-only mount or a mount of the one
// file, Apache logs an error and forgets each reconfig at its next start. A server
// that forgets could count a quorum of voters that have been replaced. So zooid then
// keeps the membership in a file of the data directory, which stands in for zoo.cfg's.

const (
	standInName   = "zooid-membership"
	standInFormat = 1
)

// A standIn is the content of that file. Each membership is as Text writes it.
type standIn struct {
	Format int `json:"format"`
	// Configured is what zoo.cfg listed. If an operator has changed that, the file has lapsed.
	Configured string `json:"configured"`
	Members    string `json:"members"`
	Next       string `json:"next,omitempty"`
	Self       string `json:"self"`
}

// Save stores a server's membership durably. next may be nil. If Apache's files
// cannot be written, it uses the stand-in, and tells warn why.
func (r Reconfig) Save(self quorum.Member, active, next *quorum.Membership, warn func(error)) error {
	refusal := r.saveBesideZooCfg(self, active, next)
	if refusal == nil {
		if err := os.Remove(r.standIn); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return syncDir(r.standIn)
	}
	self.Observer = false // A list with no participant would not parse.
	saved := standIn{Format: standInFormat, Configured: r.configured, Members: active.Text(), Self: self.String()}
	if next != nil {
		saved.Next = next.Text()
	}
	text, err := json.MarshalIndent(saved, "", "  ")
	if err == nil {
		err = replaceFile(r.standIn, string(text)+"\n", 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot store the membership beside zoo.cfg (%s), or in the data directory: %w", refusal.Error(), err)
	}
	warn(fmt.Errorf("%w; the membership is in %s instead, which Apache does not read", refusal, r.standIn))
	return nil
}

// adoptStandIn puts the stand-in's membership in place of the configured one, unless it has lapsed.
func (l *loader) adoptStandIn() {
	c, r := l.Config, &l.Config.Reconfig
	if r.File == "" {
		return
	}
	r.standIn, r.configured = filepath.Join(c.DataDir, standInName), c.Membership().Text()
	if err := vfs.Writable(filepath.Dir(r.File)); err != nil {
		l.warn(l.origin("reconfigEnabled"), "the directory of this file cannot be written to (%v), so changes of membership are kept in %s, "+
			"which Apache does not read", cause(err), r.standIn)
	}
	configured, members, next, self, err := readStandIn(r.standIn)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return
	case err != nil:
		l.fail(Origin{Source: r.standIn}, "cannot be read: %v; list the present members in %s, and remove this file", cause(err), r.File)
		return
	case c.MembershipVersion == 0 && configured != r.configured, c.MembershipVersion > members.Version:
		return
	}
	l.warn(Origin{Source: r.standIn}, "its membership, of version %x, overrules that of %s, which could not be rewritten", members.Version, r.File)
	c.Members, c.MembershipVersion, r.Next, r.Unlisted = members.Members, members.Version, next, self
	if own := c.Self(); own.ClientAddr != "" {
		c.ClientAddr = own.ClientListenAddr()
	}
}

func readStandIn(path string) (configured string, members, next *quorum.Membership, self quorum.Member, err error) {
	text, err := readText(path)
	if err != nil {
		return "", nil, nil, self, err
	}
	var saved standIn
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return "", nil, nil, self, err
	}
	if saved.Format != standInFormat {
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
