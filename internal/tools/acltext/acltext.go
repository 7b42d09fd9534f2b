// Package acltext reads and writes ACLs as zkCli.sh spells them: scheme:id:cdrwa.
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

// An Entry is a client.ACL with its permissions in letters. It has a JSON form.
type Entry struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
	Perms  string `json:"perms"`
}

// Spell returns the entries of a list.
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

// ACL undoes Spell. Its errors leave out the id, which may be a digest.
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

// Masked reports whether the server hid a digest in the list.
func Masked(list []client.ACL) bool { return slices.ContainsFunc(list, masked) }

func masked(acl client.ACL) bool { return acl.Scheme == "digest" && strings.HasSuffix(acl.ID, ":x") }

// Parse reads entries with commas or line ends between them. An id may hold commas
// and colons, as an X.509 name or an IPv6 address does.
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
