package test

import (
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const anyVersion = rawclient.AnyVersion

func create(path, data string) rawclient.Request {
	return rawclient.Create(path, []byte(data), wire.Persistent)
}

func createEphemeral(path string) rawclient.Request {
	return rawclient.Create(path, nil, wire.Ephemeral)
}

func set(path, data string) rawclient.Request {
	return rawclient.SetData(path, []byte(data), anyVersion)
}

func get(path string) rawclient.Request { return rawclient.GetData(path, false) }

func remove(path string) rawclient.Request { return rawclient.Delete(path, anyVersion) }

func event(kind wire.EventType, path string) rawclient.Event {
	return rawclient.Event{Type: kind, Path: path}
}

// userSecret is a "user:password" pair, and userDigest is its id in the ACL scheme
// "digest".
const userSecret, userDigest = "u:p", "u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ="
