package config

import (
	"errors"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/zooid/zooid/internal/core/quorum"
)

// A memberLine is a parsed server.N line, together with the place where it was given.
type memberLine struct {
	quorum.Member
	origin Origin
}

func isMembershipKey(key string) bool {
	return strings.HasPrefix(key, "server.") || strings.HasPrefix(key, "group") || strings.HasPrefix(key, "weight")
}

func addMember(l *loader, s *Setting) {
	id, err := strconv.ParseInt(strings.TrimPrefix(s.Key, "server."), 10, 64)
	if err != nil || id < 0 {
		l.fail(s.Origin, "%q has no server id; write server.N, where N is the number in that server's myid", s.Key)
		return
	}
	m, err := parseMember(id, s.value)
	if err != nil {
		l.fail(s.Origin, "%s is %s; %v", s.Key, s.Shown(), err)
		return
	}
	if other, taken := l.memberLines[id]; taken {
		l.fail(s.Origin, "server %d is also listed at %s; remove one", id, other.origin)
	}
	l.memberLines[id] = memberLine{m, s.Origin}
}

func setMembershipVersion(l *loader, s *Setting) {
	version, err := strconv.ParseInt(s.value, 16, 64)
	if err != nil {
		l.fail(s.Origin, "version is %s; write the membership's version in hex, or remove the line", s.Shown())
		return
	}
	l.Config.MembershipVersion = version
}

func (l *loader) readDynamicFile() {
	if l.dynamicFile == "" {
		return
	}
	for _, s := range l.Settings {
		if s.Origin.Line > 0 && isMembershipKey(s.Key) {
			l.fail(s.Origin, "%q cannot stand beside dynamicConfigFile; move it to that file", s.Key)
		}
	}
	settings, err := l.readFile(l.dynamicFile)
	if err != nil {
		s, _ := l.given("dynamicConfigFile")
		l.fail(s.Origin, "dynamicConfigFile %s cannot be read: %v; a relative path starts at the working directory", s.Shown(), withoutPath(err))
		return
	}
	first := len(l.Settings)
	for _, s := range settings {
		if !isMembershipKey(s.Key) {
			l.fail(s.Origin, "a dynamic file holds only server lines; move this line to %s, or remove it", l.fileOrigin)
			continue
		}
		l.put(s)
	}
	l.applyFrom(first)

	l.Config.MembershipVersion = 0
	if version, err := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(l.dynamicFile), "."), 16, 64); err == nil {
		l.Config.MembershipVersion = version
	}
}

// finalizeMembership decides whether the server is standalone or part of an ensemble. It reads
// myid, finds this server's own server.N line, and works out the client address.
func (l *loader) finalizeMembership() {
	c := l.Config
	ids := slices.Sorted(maps.Keys(l.memberLines))
	all := &quorum.Membership{Members: l.members()}
	voters := all.Voters()
	l.readReconfigState()
	ensemble := voters > 1 || !l.standaloneEnabled
	switch {
	case voters == 0 && len(ids) > 0:
		l.fail(l.memberLines[ids[0]].origin, "every server is an observer; list at least one participant")
	case voters == 0 && ensemble:
		l.fail(l.origin("standaloneEnabled"), "standaloneEnabled is false, but no server is listed; add server.N lines, or remove this one")
	case !ensemble && len(ids) > 1:
		l.fail(l.origin("standaloneEnabled"), "one voter runs standalone, where it can have no observers; set standaloneEnabled=false")
	}

	myid := filepath.Join(c.DataDir, "myid")
	hasID := l.readMyID(myid, ensemble)
	own, listed := l.memberLines[c.ID]
	if last := c.Reconfig.Unlisted; !listed && last.ID == c.ID && last.QuorumAddr != "" {
		// This server is not a member, but has saved its own server.N line. Start with that
		// line, because a reconfig that adds this server may be waiting for its vote.
		own, listed = memberLine{last, l.fileOrigin}, true
	}
	if ensemble && hasID && !listed && len(ids) > 0 {
		l.fail(l.fileOrigin, "server.%d is not listed, but %s holds %[1]d; add that line, or set myid to one of %[3]v", c.ID, myid, ids)
	}
	if !hasID {
		own = memberLine{}
	}
	l.adoptSecureAddr(own)
	if len(l.Errors) == 0 || own.ClientAddr != "" || l.clientPort >= 0 {
		l.finalizeClientAddr(own)
	}
	if !ensemble {
		c.MembershipVersion, c.Reconfig.File = 0, ""
		return
	}
	c.Members = all.Members
	l.adoptFallback()
	if addr, first, second := sharedAddress(all, false); addr != "" {
		l.warn(l.memberLines[second].origin, "server.%d and server.%d both use %s; give each its own address", first, second, addr)
	}
	if s, given := l.given("peerType"); given && listed && strings.EqualFold(s.value, "observer") != own.Observer {
		l.warn(s.Origin, "peerType disagrees with server.%d, which wins; remove peerType, or change that line", c.ID)
	}
}

// readMyID sets the server's id from the myid file at `path`, and reports whether that file held
// an id.
func (l *loader) readMyID(path string, required bool) bool {
	if l.Config.DataDir == "" {
		return false
	}
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if l.guestID != 0 {
			l.setID(l.guestID, l.fileOrigin)
			return true
		}
		if required {
			l.fail(l.origin("dataDir"), "myid is missing from this directory; write the N of this server's server.N line to %s", path)
		}
		return false
	}
	if err != nil {
		l.fail(Origin{Source: path}, "cannot be read: %v; make it a file that this user can read", withoutPath(err))
		return false
	}
	id, err := strconv.ParseInt(trim(splitLines(text)[0]), 10, 64)
	if err != nil || id < 0 {
		l.fail(Origin{path, 1}, "this is no server id; write only the N of this server's server.N line")
		return false
	}
	if l.guestID != 0 && id != l.guestID {
		l.fail(Origin{path, 1}, "this directory belongs to server %d, not to server %d; correct the id or the directory", id, l.guestID)
		return false
	}
	l.setID(id, Origin{path, 1})
	return true
}

func (l *loader) setID(id int64, origin Origin) {
	l.Config.ID = id
	// The top byte of a session id is the low byte of the server id. With extended types, an
	// ephemeralOwner whose top byte is 0xff denotes a TTL node. So the ephemeral nodes of server
	// 255's sessions would look like TTL nodes.
	if l.Config.ExtendedTypes && id > 254 {
		l.fail(origin, "id %d cannot be used with extendedTypesEnabled; choose one up to 254", id)
	}
}

// adoptSecureAddr uses the TLS client address in this server's own server.N line, if the line has one.
func (l *loader) adoptSecureAddr(own memberLine) {
	if own.SecureClientAddr == "" {
		return
	}
	_, port, _ := net.SplitHostPort(own.SecureClientAddr)
	if static := l.Config.TLS.SecureClientAddr; static != "" && !strings.HasSuffix(static, ":"+port) {
		l.fail(own.origin, "server.%d serves TLS clients on %s, but %s says %s; make them agree, or remove one",
			own.ID, own.SecureClientAddr, l.origin("secureClientPort"), quorum.JavaAddr(static))
	}
	l.Config.TLS.SecureClientAddr = own.SecureListenAddr()
}

// finalizeClientAddr sets Config.ClientAddr from clientPort, clientPortAddress and this server's
// own server.N line, and reports any conflict between them. The parameter `own` is that line, or
// the zero value if there is none.
func (l *loader) finalizeClientAddr(own memberLine) {
	static := joinAddr(l.clientHost, l.clientPort)
	switch {
	case l.clientPort < 0 && l.clientHost != "":
		l.fail(l.origin("clientPortAddress"), "clientPortAddress is set without clientPort; add clientPort, or remove this line")
		return
	case l.clientPort < 0 && own.ClientAddr == "" && l.Config.TLS.SecureClientAddr != "":
		return
	case l.clientPort < 0 && own.ClientAddr == "":
		l.fail(l.fileOrigin, "there is no client port; add clientPort=2181, or put ;2181 after the server.N line whose N is in myid")
		return
	case own.ClientAddr == "":
		l.Config.ClientAddr = static
		return
	}

	l.Config.ClientAddr = own.ClientListenAddr()
	host, port, _ := net.SplitHostPort(own.ClientAddr)
	if l.clientPort < 0 {
		return
	}
	hostsDiffer := !quorum.IsWildcard(l.clientHost) && !strings.EqualFold(quorum.JavaAddr(static), quorum.JavaAddr(own.ClientAddr))
	switch {
	case port != strconv.Itoa(l.clientPort), hostsDiffer && (quorum.IsWildcard(host) || isIP(host) && isIP(l.clientHost)):
		l.fail(own.origin, "server.%d serves clients on %s, but %s says %s; make them agree, or remove one",
			own.ID, own.ClientAddr, l.origin("clientPort"), quorum.JavaAddr(static))
	case hostsDiffer:
		// Only a DNS lookup could tell whether the two hosts are the same, so this is not an error.
		l.warn(own.origin, "server.%d serves clients on %s, which wins over clientPortAddress %s; remove one",
			own.ID, own.ClientAddr, l.clientHost)
	}
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
