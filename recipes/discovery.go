package recipes

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
)

// Discovery lists the live instances of services. It interoperates with a Curator
// ServiceDiscovery that has the same base path.
type Discovery struct {
	c    *client.Client
	path string
	acl  nodeACL
}

// NewDiscovery returns a registry of services.
func NewDiscovery(c *client.Client, path string) *Discovery { return &Discovery{c: c, path: path} }

// An Instance is one place where a service can be reached.
type Instance struct {
	// Name is the name of the service, and ID distinguishes this instance from the service's
	// others. Both are used as node names, so they must not contain a slash.
	Name    string `json:"name"`
	ID      string `json:"id"`
	Address string `json:"address"`
	// Port and SSLPort are 0 if the instance has no such port.
	Port    int `json:"port,omitempty"`
	SSLPort int `json:"sslPort,omitempty"`
	// Payload is any JSON value, or nil. For Curator to read a JSON object, the object must
	// name its Java class in an "@class" field.
	Payload json.RawMessage `json:"payload,omitempty"`
}

// A registration is the JSON data of an instance's node, in Curator's format.
type registration struct {
	Instance
	Time    int64  `json:"registrationTimeUTC"`
	Type    string `json:"serviceType"`
	Enabled *bool  `json:"enabled,omitempty"`
}

func (d *Discovery) service(name string) (*Group, error) {
	return &Group{d.c, child(d.path, name), d.acl}, checkName("the service's name", name)
}

// Register lists an instance until the returned Member leaves or the client is closed. If
// the instance's ID is empty, a random ID is used. If the ID is taken, Register waits until
// it is free.
func (d *Discovery) Register(ctx context.Context, instance Instance) (*Member, error) {
	group, err := d.service(instance.Name)
	if err != nil {
		return nil, err
	}
	if instance.ID == "" {
		instance.ID = newUUID()
	}
	data, err := encodeInstance(instance)
	if err != nil {
		return nil, err
	}
	return group.Join(ctx, instance.ID, data)
}

// Update replaces the description of the instance that Register returned as member, as
// [Member.SetData] does. The instance's Name must stay the same. Its ID must too, or be empty.
func (d *Discovery) Update(ctx context.Context, member *Member, instance Instance) error {
	if instance.ID == "" {
		instance.ID = nameOf(member.path)
	}
	if child(child(d.path, instance.Name), instance.ID) != member.path {
		return fmt.Errorf("%w: the member %q is another instance", client.ErrBadArguments, member.path)
	}
	data, err := encodeInstance(instance)
	if err != nil {
		return err
	}
	return member.SetData(ctx, data)
}

func encodeInstance(instance Instance) ([]byte, error) {
	if min(instance.Port, instance.SSLPort) < 0 || max(instance.Port, instance.SSLPort) > 65535 {
		return nil, fmt.Errorf("%w: a port must be from 0 to 65,535", client.ErrBadArguments)
	}
	data, err := json.Marshal(registration{Instance: instance, Time: time.Now().UnixMilli(), Type: "DYNAMIC"})
	if err != nil {
		return nil, fmt.Errorf("%w: the payload is not JSON: %w", client.ErrBadArguments, err)
	}
	return data, nil
}

// Instances returns the instances of a service, sorted by ID. It skips disabled instances.
// It also skips nodes that do not parse as an instance, so that one bad node cannot hide the
// good ones.
func (d *Discovery) Instances(ctx context.Context, name string) ([]Instance, error) {
	group, err := d.service(name)
	if err != nil {
		return nil, err
	}
	members, err := group.Members(ctx)
	return decodeInstances(members), err
}

// WatchInstances returns a watcher of the list that Instances returns. The watcher ends with an
// error if the service can no longer be read.
func (d *Discovery) WatchInstances(ctx context.Context, name string) (*Watcher[[]Instance], error) {
	group, err := d.service(name)
	if err != nil {
		return nil, err
	}
	return watchGroup(ctx, group, decodeInstances)
}

// Watch yields the instances of a service at once, and again after each change. A slow
// receiver skips to the latest list. The sequence ends with an error, at the latest when ctx
// ends.
//
// Deprecated: Use [Discovery.WatchInstances].
func (d *Discovery) Watch(ctx context.Context, name string) iter.Seq2[[]Instance, error] {
	return sequenceOf(ctx, func(ctx context.Context) (*Watcher[[]Instance], error) { return d.WatchInstances(ctx, name) })
}

func decodeInstances(members map[string][]byte) []Instance {
	var instances []Instance
	for _, id := range slices.Sorted(maps.Keys(members)) {
		var r registration
		if json.Unmarshal(members[id], &r) != nil || r.ID == "" || r.Enabled != nil && !*r.Enabled {
			continue
		}
		if string(r.Payload) == "null" {
			r.Payload = nil
		}
		instances = append(instances, r.Instance)
	}
	return instances
}
