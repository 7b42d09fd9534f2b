// Package limit holds the rates and bans that an operator has set with zooid limit, and decides
// how long a request has to wait for them.
//
// The rules are the data of one znode, so they are replicated and stored like any other. Each
// server applies them to its own clients, and counts for itself.
package limit

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// Path is the znode that holds the rules. It exists only while there are any.
const Path = "/zookeeper/zooid-limits"

// ACL returns the ACL of the znode at Path. No server lets a client set an ACL of this scheme, so
// it proves that a zooid leader made the znode. An Apache leader would let anybody create it.
func ACL() wire.ACL {
	return wire.NewACL(wire.ACLEntry{Perms: wire.PermRead, Scheme: []byte("zooid"), ID: []byte("limits")})
}

// A Kind says what a Rule's target is.
type Kind string

// The kinds of rule.
const (
	User    Kind = "user"    // a digest or SASL user name, or a certificate's subject
	Address Kind = "address" // an IP address or a network
	Subtree Kind = "path"    // a znode and its descendants
)

const (
	formatVersion = 1
	maxRules      = 256
	maxTarget     = 1024
	// leastRate keeps the waits within what a time.Duration can hold.
	leastRate = 0.01
)

// A Rule limits all the requests that match its target together.
type Rule struct {
	Kind   Kind
	Target string
	// Requests and Bytes are rates per second. 0 means no limit.
	Requests, Bytes float64
	// Ban refuses new connections.
	Ban bool
}

func (r Rule) String() string {
	text := fmt.Sprintf("%s %s", r.Kind, r.Target)
	if r.Requests != 0 {
		text += fmt.Sprintf(", %v requests/s", r.Requests)
	}
	if r.Bytes != 0 {
		text += fmt.Sprintf(", %v bytes/s", r.Bytes)
	}
	if r.Ban {
		text += ", banned"
	}
	return text
}

// Put returns the rules with r added, in place of any that has the same target.
func Put(rules []Rule, r Rule) ([]Rule, error) {
	r, err := r.withPlainTarget()
	if err != nil {
		return nil, err
	}
	if err := r.checkRates(); err != nil {
		return nil, err
	}
	rules = append(slices.DeleteFunc(slices.Clone(rules), r.hasSameTarget), r)
	if len(rules) > maxRules {
		return nil, fmt.Errorf("there are %d limits already; lift one first", maxRules)
	}
	return rules, nil
}

// ErrNotSet is wrapped by the error for lifting a rule that does not exist.
var ErrNotSet = errors.New("no such limit")

// Lift returns the rules without the one that has r's target.
func Lift(rules []Rule, r Rule) ([]Rule, error) {
	r, err := r.withPlainTarget()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(rules, r.hasSameTarget) {
		return nil, fmt.Errorf("%w: %s %q", ErrNotSet, r.Kind, r.Target)
	}
	return slices.DeleteFunc(slices.Clone(rules), r.hasSameTarget), nil
}

func (r Rule) hasSameTarget(other Rule) bool { return r.Kind == other.Kind && r.Target == other.Target }

// withPlainTarget checks the target, and gives it the one spelling under which it is stored.
func (r Rule) withPlainTarget() (Rule, error) {
	if r.Target == "" || len(r.Target) > maxTarget {
		return r, fmt.Errorf("the %s must have 1 to %d bytes", r.Kind, maxTarget)
	}
	switch r.Kind {
	case User:
	case Address:
		network, err := parseNetwork(r.Target)
		if err != nil {
			return r, fmt.Errorf("%q is not an IP address, or a network such as 10.1.0.0/16", r.Target)
		}
		if r.Target = network.String(); network.IsSingleIP() {
			r.Target = network.Addr().String()
		}
	case Subtree:
		if r.Target != "/" {
			r.Target = strings.TrimSuffix(r.Target, "/")
		}
		if !wire.ValidPath([]byte(r.Target)) {
			return r, fmt.Errorf("%q is not the path of a znode", r.Target)
		}
	default:
		return r, fmt.Errorf("a limit is for a user, an address or a path, and not for %q", r.Kind)
	}
	return r, nil
}

func (r Rule) checkRates() error {
	valid := func(rate, least float64) bool { return rate == 0 || rate >= least && rate <= math.MaxInt64 }
	hasRate := r.Requests != 0 || r.Bytes != 0
	switch {
	case !valid(r.Requests, leastRate) || !valid(r.Bytes, 1):
		return fmt.Errorf("the least rates are %v requests and 1 byte per second", leastRate)
	case !hasRate && !r.Ban:
		return errors.New("a limit needs a rate of requests, a rate of bytes, or a ban")
	case r.Ban && r.Kind == Subtree:
		return errors.New("a path cannot be banned; change its ACL instead")
	}
	return nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		addr = addr.Unmap()
		return addr.Prefix(addr.BitLen())
	}
	network, err := netip.ParsePrefix(text)
	return network.Masked(), err
}

// Encode returns the data of the znode at Path.
func Encode(rules []Rule) []byte {
	b := wire.AppendInt(wire.AppendInt(nil, int32(formatVersion)), int32(len(rules)))
	for _, r := range rules {
		b = wire.AppendString(wire.AppendString(b, string(r.Kind)), r.Target)
		b = wire.AppendLong(wire.AppendLong(b, int64(math.Float64bits(r.Requests))), int64(math.Float64bits(r.Bytes)))
		b = wire.AppendBool(b, r.Ban)
	}
	return b
}

// Decode is the reverse of Encode.
func Decode(data []byte) (rules []Rule, err error) {
	r := wire.NewReader(data)
	if version := r.Int(); version != formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this server reads %d", Path, version, formatVersion)
	}
	const leastSize = 25
	for range r.Count(leastSize) {
		rule := Rule{Kind: Kind(r.Buf()), Target: string(r.Buf())}
		rule.Requests, rule.Bytes, rule.Ban = math.Float64frombits(uint64(r.Long())), math.Float64frombits(uint64(r.Long())), r.Bool()
		if rules, err = Put(rules, rule); err != nil {
			return nil, fmt.Errorf("%s is malformed: %w", Path, err)
		}
	}
	if r.Err() != nil {
		return nil, fmt.Errorf("%s is malformed: %w", Path, r.Err())
	}
	return rules, nil
}
