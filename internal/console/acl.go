package console

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
)

// An aclReview says what may be wrong with an ACL that is about to be saved.
type aclReview struct {
	Warnings []string `json:"warnings"`
	// Hashed, unless nil, is the ACL with a digest in place of each password.
	Hashed []acltext.Entry `json:"hashed"`
}

func (c *console) reviewACL(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	var ch change
	if err := decode(r, &ch); err != nil {
		return nil, err
	}
	acl, err := acltext.Parse(ch.ACL)
	if err != nil {
		return nil, err
	}
	// Apache 3.6 drops a connection that asks who it is, so ask only if the answer matters. If
	// there is no answer, the review warns, because it finds no identity to match.
	const needed = client.PermRead | client.PermAdmin
	var me []client.Identity
	var unasked error
	if c.granted(acl, nil)&needed != needed {
		me, unasked = zk.WhoAmI(ctx)
	}
	review := aclReview{Warnings: []string{}}
	switch granted := c.granted(acl, me); {
	case granted&needed == needed:
	case unasked != nil:
		review.Warnings = append(review.Warnings, "The servers did not say who the console is, so this ACL may lock it out.")
	case granted&client.PermAdmin == 0:
		review.Warnings = append(review.Warnings, "This ACL locks the console out: unless it is a superuser, it cannot change the ACL back.")
	default:
		review.Warnings = append(review.Warnings, "With this ACL the console cannot read the node, unless it is a superuser.")
	}
	for i, entry := range acl {
		if user, secret, _ := strings.Cut(entry.ID, ":"); entry.Scheme == "digest" && secret != "" && !isHash(secret) {
			acl[i].ID = digest(client.Credentials{User: user, Password: secret})
			review.Hashed = acltext.Entries(acl)
			review.Warnings = append(review.Warnings, fmt.Sprintf("The digest of %q looks like a password. An ACL needs its hash, or nobody can log in as that user.", user))
		}
	}
	return review, nil
}

// granted returns the permissions that acl gives to the console, whose identities are me.
func (c *console) granted(acl []client.ACL, me []client.Identity) (perms client.Perm) {
	for _, entry := range acl {
		if c.matches(entry, me) {
			perms |= entry.Perms
		}
	}
	return perms
}

func (c *console) matches(entry client.ACL, me []client.Identity) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case "digest":
		return slices.ContainsFunc(c.Client.Digest, func(own client.Credentials) bool { return digest(own) == entry.ID })
	}
	return slices.ContainsFunc(me, func(id client.Identity) bool {
		if network, err := netip.ParsePrefix(entry.ID); err == nil && entry.Scheme == "ip" && id.Scheme == "ip" {
			addr, err := netip.ParseAddr(id.ID)
			return err == nil && network.Contains(addr)
		}
		return entry.Scheme == "auth" && id.Scheme != "ip" || entry.Scheme == id.Scheme && entry.ID == id.ID
	})
}

// digest returns the id of a digest entry, with the servers' default algorithm.
func digest(who client.Credentials) string {
	sum := sha1.Sum([]byte(who.User + ":" + who.Password))
	return who.User + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

// isHash reports whether text has the form of a SHA-1, SHA-2 or SHA-3 hash in base64.
func isHash(text string) bool {
	sum, err := base64.StdEncoding.DecodeString(text)
	return err == nil && slices.Contains([]int{20, 28, 32, 48, 64}, len(sum))
}
