package cli

import (
	"crypto/tls"
	"errors"
	"slices"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/quota"
	"github.com/zooid/zooid/recipes"
)

// These are the exit codes of the commands that act as ZooKeeper clients.
const (
	exitNoNode      = 5
	exitConflict    = 6
	exitDenied      = 7
	exitUnreachable = 8
	exitUnknown     = 9 // a write may have taken effect
	exitLockLost    = 10
)

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	is := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	// Test for ErrOutcomeUnknown first, because such an error also matches its cause.
	case is(client.ErrOutcomeUnknown):
		return exitUnknown
	case is(client.ErrNoNode):
		return exitNoNode
	case is(client.ErrNodeExists, client.ErrNotEmpty, client.ErrBadVersion, client.ErrNoChildrenForEphemerals,
		client.ErrReconfigInProgress, recipes.ErrHeld, quota.ErrNested):
		return exitConflict
	case is(client.ErrNoAuth, client.ErrAuthFailed, client.ErrAuthRequired, client.ErrQuotaExceeded, client.ErrReadOnly):
		return exitDenied
	case untrusted, is(client.ErrConnectionLost, client.ErrSessionExpired):
		return exitUnreachable
	case is(client.ErrBadArguments, client.ErrInvalidACL):
		return exitConfig
	}
	return exitFailure
}
