// Package acltext converts ACLs to and from the text that zkCli.sh uses, scheme:id:cdrwa. It
// checks the syntax, and leaves it to the servers to check schemes and ids.
package acltext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
)

const (
	bitOrder  = "rwcda"
	textOrder = "cdrwa"
)

// An Entry is one entry of an ACL, with its permissions written as letters. The tools print
// this form as JSON.
type Entry struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
	Perms  string `json:"perms"`
}

// Entries converts an ACL to entries whose permissions are letters.
func Entries(list []client.ACL) []Entry {
	entries := make([]Entry, len(list))
	for i, acl := range list {
		entries[i] = Entry{Scheme: acl.Scheme, ID: acl.ID}
		for _, letter := range textOrder {
			if acl.Perms&(1<<strings.IndexRune(bitOrder, letter)) != 0 {
				entries[i].Perms += string(letter)
			}
		}
	}
	return entries
}

func (e Entry) String() string { return e.Scheme + ":" + e.ID + ":" + e.Perms }

// ACL converts the entry to a client.ACL. Its errors never include the id, which may contain
// a password hash.
func (e Entry) ACL() (client.ACL, error) {
	acl := client.ACL{Scheme: e.Scheme, ID: e.ID}
	for _, letter := range e.Perms {
		bit := strings.IndexRune(bitOrder, letter)
		if bit < 0 {
			return acl, fmt.Errorf("%w: the permissions of a %q entry are not letters from %s", client.ErrInvalidACL, e.Scheme, textOrder)
		}
		acl.Perms |= 1 << bit
	}
	switch {
	case e.Scheme == "":
		return acl, fmt.Errorf("%w: an entry has no scheme", client.ErrInvalidACL)
	case masked(acl):
		return acl, fmt.Errorf("%w: a digest is masked as x, which no password matches; read it with the admin permission", client.ErrInvalidACL)
	}
	return acl, nil
}

// Masked reports whether the server has replaced a password hash in the list with "x", as it
// does for a client without the admin permission.
func Masked(list []client.ACL) bool { return slices.ContainsFunc(list, masked) }

func masked(acl client.ACL) bool { return acl.Scheme == "digest" && strings.HasSuffix(acl.ID, ":x") }

// Parse parses ACL entries that are separated by commas or newlines. An id may itself
// contain colons, as an IPv6 address does, and an x509 id may contain commas.
func Parse(text string) (list []client.ACL, err error) {
	pending := ""
	for piece := range strings.FieldsFuncSeq(strings.TrimPrefix(text, "\ufeff"), func(r rune) bool { return r == ',' || r == '\n' }) {
		pending += piece
		entry := strings.TrimSpace(pending)
		first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
		if entry != "" && first == last {
			pending += ","
			if !strings.HasPrefix(entry, "x509:") {
				break
			}
			continue
		}
		pending = ""
		if entry == "" {
			continue
		}
		acl, err := Entry{entry[:first], entry[first+1 : last], entry[last+1:]}.ACL()
		if err != nil {
			return nil, err
		}
		list = append(list, acl)
	}
	if pending != "" || len(list) == 0 {
		return nil, fmt.Errorf("%w: write entry %d as scheme:id:permissions, such as world:anyone:cdrwa", client.ErrInvalidACL, len(list)+1)
	}
	return list, nil
}
