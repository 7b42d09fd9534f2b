package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
)

// Reconfig holds what a server needs to change its ensemble's membership.
type Reconfig struct {
	Enabled bool
	// MinVoters is the fewest voters that a reconfig may leave: 2, or 1 with standaloneEnabled=false.
	MinVoters int
	// File is the path of zoo.cfg, or empty for a server that never rewrites it.
	File string
	// Next is a membership that was proposed before the restart and may not have committed, or nil.
	Next *quorum.Membership
	// Unlisted is this server's last known server.N line. It is used if Config.Members does not
	// list the server.
	Unlisted quorum.Member

	// fallbackPath is the path of the file zooid-membership, which holds the membership when
	// zoo.cfg cannot be rewritten.
	fallbackPath string
	// configured is the text of the membership that zoo.cfg listed at startup.
	configured string
}

// readReconfigState fills in Config.Reconfig, if reconfig is enabled, and reads the files that
// an earlier reconfig may have left next to zoo.cfg.
func (l *loader) readReconfigState() {
	r := &l.Config.Reconfig
	if !r.Enabled {
		return
	}
	r.File, r.MinVoters = l.fileOrigin.Source, 1
	if l.standaloneEnabled {
		r.MinVoters = 2
	}
	r.Next = l.readMembership(r.File + nextSuffix)
	if own := l.readMembership(r.File + selfSuffix); own != nil {
		r.Unlisted = own.Members[0]
	}
}

func (l *loader) readMembership(path string) (m *quorum.Membership) {
	text, err := readText(path)
	if err == nil {
		m, err = ParseMembership(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.fail(Origin{Source: path}, "cannot be read: %v; mend it, or remove it if no change of membership is under way", withoutPath(err))
	}
	return m
}

// A Change is a reconfig request. Each field is a comma-separated list.
type Change struct {
	// Joining holds the server.N lines to add or replace.
	Joining string
	// Leaving holds the ids of the servers to remove.
	Leaving string
	// NewMembers, if not nil, holds all the lines of the new membership. Joining and Leaving are then ignored.
	NewMembers []byte
}

// Apply returns the membership that results from applying c to m, with the given version. It
// returns an error if the result is invalid, or is not allowed by cfg.
func (c Change) Apply(m *quorum.Membership, version int64, cfg *Config) (*quorum.Membership, error) {
	var next *quorum.Membership
	var err error
	if c.NewMembers != nil {
		next, err = ParseMembership(strings.ReplaceAll(string(c.NewMembers), ",", "\n"))
	} else {
		next, err = c.edit(m)
	}
	if err != nil {
		return nil, err
	}
	next.Version = version
	for _, line := range next.Members {
		// Once a server's server.N line has a client port, the server removes the setting
		// clientPort from its zoo.cfg. So taking the port out of the line again would leave that
		// server without a client port.
		old, _ := m.Find(line.ID)
		if old.ClientAddr+old.SecureClientAddr != "" && line.ClientAddr+line.SecureClientAddr == "" {
			return nil, fmt.Errorf("server.%d would have no client port; give it after a semicolon", line.ID)
		}
		if line.SecureClientAddr != "" && line.SecureClientAddr != old.SecureClientAddr {
			return nil, fmt.Errorf("server.%d has a secure client port, which Apache 3.9 and older releases of zooid misread; "+
				"set secureClientPort in its zoo.cfg", line.ID)
		}
	}
	if addr, first, second := sharedAddress(next, true); addr != "" {
		return nil, fmt.Errorf("server.%d and server.%d would both use %s", first, second, addr)
	}
	if !cfg.MultiAddress && strings.Contains(next.Text(), "|") {
		return nil, errors.New("several addresses for one server need multiAddress.enabled=true")
	}
	if least := cfg.Reconfig.MinVoters; next.Voters() < least {
		return nil, fmt.Errorf("it leaves fewer than %d participants; with standaloneEnabled=false, one is enough", least)
	}
	return next, nil
}

func (c Change) edit(m *quorum.Membership) (*quorum.Membership, error) {
	if slices.ContainsFunc(m.Members, func(member quorum.Member) bool { return member.Grouped }) {
		return nil, errors.New("an ensemble with groups can only be replaced whole")
	}
	members := slices.Clone(m.Members)
	remove := func(idText string) (int64, error) {
		id, err := strconv.ParseInt(trim(idText), 10, 64)
		if err != nil || id < 0 {
			return 0, fmt.Errorf("%q is no server id", idText)
		}
		members = slices.DeleteFunc(members, func(member quorum.Member) bool { return member.ID == id })
		return id, nil
	}
	isComma := func(r rune) bool { return r == ',' }
	for _, idText := range strings.FieldsFunc(trim(c.Leaving), isComma) {
		if _, err := remove(idText); err != nil {
			return nil, err
		}
	}
	for _, line := range strings.FieldsFunc(trim(c.Joining), isComma) {
		key, value, _ := strings.Cut(trim(line), "=")
		id, err := remove(key[strings.LastIndex(key, ".")+1:])
		if err != nil {
			return nil, err
		}
		member, err := parseMember(id, value)
		if err == nil && member.ClientAddr == "" {
			err = errors.New("give its client port after a semicolon")
		}
		if err != nil {
			return nil, fmt.Errorf("server.%d: %w", id, err)
		}
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b quorum.Member) int { return cmp.Compare(a.ID, b.ID) })
	return &quorum.Membership{Members: members}, nil
}
